"""Reads the disassembly of the x86 dot kernels: does each keep its sums in registers?

A compiler that spills them gives the right answers in half as much time again, which no test would notice.
"""

import re
import subprocess
import sys
from collections import defaultdict

from product import Tally

PRODUCTS = ("vpmaddubsw", "vpdpbusd", "vdpbf16ps")
# That of the smallest whole tile.
LEAST_PRODUCTS = 8


def blocks_by_file(archive: str) -> dict[str, list[list[str]]]:
    """The instructions between one jump and the next."""
    command = ["objdump", "--disassemble", "--no-show-raw-insn", archive]
    files: dict[str, list[list[str]]] = defaultdict(lambda: [[]])
    file = ""
    for line in subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines():
        if "file format" in line:
            file = line.partition(":")[0]
        elif instruction := re.match(r" *[0-9a-f]+:\t(?:\{vex\} )?(.*)", line):
            files[file][-1].append(instruction[1])
            if instruction[1].startswith(("j", "ret")):
                files[file].append([])
    return files


def main() -> int:
    tally = Tally()
    for file, blocks in blocks_by_file(sys.argv[1]).items():
        hot = [block for block in blocks if sum(each.startswith(PRODUCTS) for each in block) >= LEAST_PRODUCTS]
        if hot:
            spills = max(sum(bool(re.search(r"%[yz]mm\d+,.*\(%r[sb]p\)", each)) for each in block) for block in hot)
            copies = max(sum(bool(re.match(r"vmov\S+ +%[yz]mm\d+,%[yz]mm", each)) for each in block) for block in hot)
            tally.check(
                spills == 0, f"{file}: sums in registers", f"at most {spills} spills and {copies} copies in a block"
            )
    return tally.close()


if __name__ == "__main__":
    sys.exit(main())
