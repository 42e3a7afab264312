"""Installs the build, moves the prefix, and uses it as a user would."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = Path(os.environ.get("THIMBLE_BUILD", ROOT / "build"))
CAR = ROOT / "examples" / "car.jpg"
REGISTRATION = "C2874HY"
EXPERIMENTAL = ("_ZN7thimble12experimental", "_ZNK7thimble12experimental")


def output_of(*command: object, **environment: str) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, cwd="/", env=os.environ | environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, f"{shlex.join(words)}\n{result.stdout}{result.stderr}"
    return result.stdout


class InstallTest(unittest.TestCase):
    folder: Path
    prefix: Path
    libraries: Path
    thimble: Path

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        output_of("cmake", "--install", BUILD, "--prefix", cls.folder / "first")
        cls.prefix = (cls.folder / "first").rename(cls.folder / "moved here")
        cls.libraries = next(cls.prefix.glob("lib*/**/libthimble.so")).parent
        cls.thimble = cls.folder / "thimble"
        cls.thimble.symlink_to(cls.prefix / "bin" / "thimble")

    def test_every_command_finds_its_program(self) -> None:
        commands = self.completions("thimble", "")
        self.assertGreaterEqual(set(commands), {"detect", "plates", "pack", "mem", "cow"})
        for command in commands:
            self.assertIn(f"Usage: thimble {command}", output_of(self.thimble, command, "--help"))

    def test_the_models_are_found(self) -> None:
        self.assertEqual(json.loads(output_of(self.thimble, "plates", CAR))["detections"][0]["text"], REGISTRATION)

    def test_the_probe_is_found(self) -> None:
        record = self.folder / "record.json"
        output_of(self.thimble, "mem", "run", "--json", record, "--", "ls", "/")
        self.assertGreater(json.loads(record.read_text())["allocations"], 0)

    @unittest.skipUnless((BUILD / "libexec/thimble/thimble-ffmpeg.so").exists(), "the build has no video plug-in")
    def test_video_is_a_part_of_its_own(self) -> None:
        arguments = ["plates", "--max-frames", "1", str(ROOT / "examples" / "barrier.mp4")]
        output_of(self.thimble, *arguments)
        # The plug-in of the prefix around it is not this installation's.
        inner = self.prefix / "inner"
        self.addCleanup(shutil.rmtree, inner)
        output_of("cmake", "--install", BUILD, "--prefix", inner, "--component", "runtime")
        result = subprocess.run([inner / "bin" / "thimble", *arguments], capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 1)
        self.assertIn("install thimble-video", result.stderr)

    def test_find_package(self) -> None:
        build = self.folder / "consumer"
        output_of("cmake", "-S", HERE / "consumer", "-B", build, "-GNinja", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        output_of("cmake", "--build", build)
        self.assertEqual(output_of(build / "consumer", CAR), REGISTRATION + "\n")

    def test_pkg_config(self) -> None:
        path = str(self.libraries / "pkgconfig")
        flags = output_of("pkg-config", "--cflags", "--libs", "thimble-memory", "thimble", PKG_CONFIG_PATH=path)
        program = self.folder / "by-hand"
        strict = ["-std=c++20", "-Wall", "-Wextra", "-Werror"]
        output_of("c++", *strict, HERE / "consumer" / "consumer.cpp", "-o", program, *shlex.split(flags))
        self.assertEqual(output_of(program, CAR, LD_LIBRARY_PATH=str(self.libraries)), REGISTRATION + "\n")
        version = output_of("pkg-config", "--modversion", "thimble", PKG_CONFIG_PATH=path)
        self.assertEqual(output_of(self.thimble, "--version"), f"thimble {version}")

    def test_the_exported_symbols_are_those_promised(self) -> None:
        """A line of the lists may be added with a new function, and never changed or removed."""
        for listing in (HERE / "symbols").glob("*.txt"):
            library = self.libraries / f"{listing.stem}.so"
            if listing.stem == "libthimble-conv-blas" and not library.exists():
                continue
            names = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
            promised = {name for name in names if not name.startswith(EXPERIMENTAL)}
            self.assertEqual(promised, set(listing.read_text().split()), library.name)

    def completions(self, *words: str) -> list[str]:
        script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                    _thimble "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
        completion = self.prefix / "share/bash-completion/completions/thimble"
        return output_of("bash", "-c", script, "bash", completion, *words, PATH=f"{self.folder}:{os.defpath}").split()

    def test_completion(self) -> None:
        self.assertEqual(self.completions("thimble", "pl"), ["plates", "plan"])
        self.assertEqual(self.completions("thimble", "mem", "l"), ["ltrace", "ledger"])
        self.assertEqual(self.completions("thimble", "detect", "a.jpg", "--bud"), ["--budget"])
        self.assertEqual(self.completions("thimble", "detect", "--mod"), ["--model"])
        self.assertEqual(self.completions("thimble", "detect", "--format", "j"), ["jsonl"])
        self.assertEqual(self.completions("thimble", "detect", "--format", "=", "c"), ["coco"])
        self.assertEqual(self.completions("thimble", "detect", "-m", ""), [])

    def test_completion_runs_nothing_that_was_typed(self) -> None:
        mark = self.folder / "ran"
        self.assertEqual(self.completions("thimble", "mem", "run", "touch", str(mark), "--js"), ["--json"])
        self.assertEqual(self.completions("thimble", "mem", "run", "--", "touch", str(mark), "--js"), [])
        self.assertFalse(mark.exists())


if __name__ == "__main__":
    unittest.main()
