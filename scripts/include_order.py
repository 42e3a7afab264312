"""Checks that includes point one way: a part of src/ includes only itself and parts before it in THIMBLE_PARTS."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^/">]+)/')

# The memory tools know nothing of the engine, although they come after it.
MEMORY_TOOLS = {"elf", "heap"}
BELOW_MEMORY_TOOLS = {"base", "report"}


def read_parts() -> list[str]:
    match = re.search(r"set\(THIMBLE_PARTS ([^)]*)\)", (ROOT / "CMakeLists.txt").read_text())
    if match is None:
        sys.exit("CMakeLists.txt does not set THIMBLE_PARTS")
    return match.group(1).split()


def allowed_parts(part: str, parts: list[str]) -> set[str]:
    earlier = set(parts[: parts.index(part) + 1])
    return earlier & (MEMORY_TOOLS | BELOW_MEMORY_TOOLS) if part in MEMORY_TOOLS else earlier


def violations(folder: Path, forbidden: set[str]) -> Iterator[str]:
    for path in sorted(folder.rglob("*")):
        if path.suffix not in {".c", ".cpp", ".cu", ".h"}:
            continue
        for number, line in enumerate(path.read_text().splitlines(), start=1):
            match = INCLUDE.match(line)
            if match is not None and (match.group(1) in forbidden or match.group(1) == ".."):
                yield f"{path.relative_to(ROOT)}:{number}: {folder.name} may not include {match.group(1)}/"


def main() -> int:
    parts = read_parts()
    problems = list(violations(ROOT / "include", set(parts)))
    for folder in sorted(path for path in (ROOT / "src").iterdir() if path.is_dir()):
        if folder.name in parts:
            problems += violations(folder, set(parts) - allowed_parts(folder.name, parts))
        else:
            problems.append(f"src/{folder.name} is not in THIMBLE_PARTS")
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
