"""Runs clang-tidy on the given files of a configured build.

Most of its time goes on the standard headers, so files with the same flags are checked together as one translation
unit. A file that has a main() goes alone, and one whose private names clash with another's moves on to a later batch.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
COMPILE_ERROR = re.compile(r"^(\S+?):\d+:\d+: error: .*\[clang-diagnostic-error\]$", re.MULTILINE)

Flags = tuple[str, ...]


def flags_of(command: str) -> Flags:
    """The compiler's arguments, without the names of files and what only affects the code that is generated."""
    words = shlex.split(command)
    kept = [word for word in words[1 : words.index("-o")] if not re.fullmatch(r"-O.|-Werror|-fPI[CE]", word)]
    return (*kept, "-Wno-unknown-warning-option", "-fno-caret-diagnostics", "-ferror-limit=0")


def run_tidy(files: list[Path], flags: Flags) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w", suffix=files[0].suffix, dir=BUILD) as batch:
        batch.writelines(f'#include "{file}"  // NOLINT(bugprone-suspicious-include)\n' for file in files)
        batch.flush()
        source = files[0] if len(files) == 1 else batch.name
        options = [f"--config-file={ROOT / '.clang-tidy'}", "--quiet"]
        command = ["clang-tidy-19", *options, str(source), "--", *flags]
        return subprocess.run(command, cwd=BUILD, capture_output=True, text=True, check=False)


def check_group(flags: Flags, files: list[Path]) -> bool:
    passed = True
    while files:
        batch = files
        while True:
            result = run_tidy(batch, flags)
            blamed = {(BUILD / name).resolve() for name in COMPILE_ERROR.findall(result.stdout)}
            if not blamed or len(batch) == 1:
                break
            innocent = [file for file in batch if file not in blamed]
            batch = innocent if 0 < len(innocent) < len(batch) else batch[: len(batch) // 2]
        files = [file for file in files if file not in batch]
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
            passed = False
    return passed


def sources_of(compiled: Path) -> list[Path]:
    """The file itself, or those that CMake has joined in it."""
    if compiled.parent.name != "Unity":
        return [compiled.resolve()]
    return [Path(name).resolve() for name in re.findall(r'^#include "(.*)"$', compiled.read_text(), re.MULTILINE)]


def main() -> int:
    wanted = {Path(name).resolve() for name in sys.argv[1:]}
    groups: dict[tuple[Flags, tuple[str, ...]], list[Path]] = defaultdict(list)
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        for file in wanted.intersection(sources_of(Path(entry["file"]))):
            wanted.remove(file)
            is_program = re.search(r"^int main\(", file.read_text(), re.MULTILINE)
            part = file.parts if is_program else file.relative_to(ROOT).parts[:2]
            groups[flags_of(entry["command"]), (*part, file.suffix)].append(file)
    # The largest go first, so that no core waits for a last long one.
    work = sorted(groups.items(), key=lambda group: -sum(file.stat().st_size for file in group[1]))
    with ThreadPoolExecutor(int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "1"))) as pool:
        results = list(pool.map(lambda group: check_group(group[0][0], sorted(group[1])), work))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
