"""What the tests of `thimble cow` share: a scratch folder, compilers, and the command's JSON."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

PAGE = os.sysconf("SC_PAGE_SIZE")
Json = dict[str, Any]

# A Clang target and the bytes of its pointers: both classes, both byte orders, REL and RELA.
TARGETS = {
    "x86_64-linux-gnu": 8,
    "i686-linux-gnu": 4,
    "aarch64-linux-gnu": 8,
    "armv7-linux-gnueabihf": 4,
    "riscv64-linux-gnu": 8,
    "powerpc-linux-gnu": 4,
    "powerpc64-linux-gnu": 8,
    "s390x-linux-gnu": 8,
    "mips-linux-gnu": 4,
    "mips64el-linux-gnuabi64": 8,
}


def variables(report: Json) -> dict[str, Json]:
    return {v["name"]: v for file in report["files"] for v in file["variables"] if v["symbol"] is not None}


def sizes(report: Json) -> dict[str, tuple[str, int]]:
    return {name: (variable["kind"], variable["bytes"]) for name, variable in variables(report).items()}


def advice(report: Json) -> dict[str, Json]:
    return {piece.get("name", ""): piece for piece in report["advice"]}


class CowCase(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()

    def write(self, name: str, content: str | bytes) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def tool(self, command: str, *more: str) -> str:
        """Runs a command, given as words with spaces between them, that must succeed."""
        environment = {**os.environ, "PATH": f"{os.environ['LLVM_FOLDER']}:{os.environ['PATH']}"}
        words = [*command.split(), *more]
        done = subprocess.run(words, cwd=self.folder, env=environment, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def build(self, output: str, source: str, command: str = "gcc -fPIC -c", libraries: str = "") -> None:
        name = str(Path(output).with_suffix(".cpp" if "++" in command else ".c"))
        self.write(name, source)
        self.tool(f"{command} -o {output} {name} {libraries}")

    def cow(self, *arguments: str, status: int = 0, stdin: str = "", library_path: str = "") -> tuple[str, str]:
        """Returns standard output and standard error."""
        done = subprocess.run(
            [os.environ["THIMBLE_COW"], *arguments],
            cwd=self.folder,
            env={**os.environ, "LD_LIBRARY_PATH": library_path},
            input=stdin.encode(),
            capture_output=True,
        )
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertNotIn(b"Sanitizer", done.stderr)  # They also exit with status 1.
        self.assertNotIn(b"runtime error", done.stderr)
        return done.stdout.decode(), done.stderr.decode()

    def report(self, *arguments: str, status: int = 0, stdin: str = "", library_path: str = "") -> Json:
        out, _ = self.cow("--json", *arguments, status=status, stdin=stdin, library_path=library_path)
        parsed: Json = json.loads(out)
        return parsed

    def assert_agrees_with_size(self, name: str) -> None:
        _, data, bss = self.tool("llvm-size --common --totals", name).splitlines()[-1].split()[:3]
        report = self.report(name)
        listed = sum(variable["bytes"] for file in report["files"] for variable in file["variables"])
        self.assertEqual(listed, int(data) + int(bss))
        self.assertEqual(report["totals"]["bss"] + report["totals"]["tbss"], int(bss))
