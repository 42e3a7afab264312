"""Reads the disassembly of the aarch64 kernels: are the matrix kernel's loops what a Raspberry Pi needs?"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass

from product import Tally

# Twenty sums, four steps each.
FULL_TILE_MULTIPLIES = 80
# These are chosen only on a CPU that has their instructions.
ARMV8_2_FILES = ("neon_dot.cpp.o", "neon_half.cpp.o")


@dataclass(frozen=True)
class Instruction:
    address: int
    name: str
    operands: str


def disassemble(archive: str) -> dict[str, list[Instruction]]:
    """Each function, under its file's name and its own."""
    command = ["aarch64-linux-gnu-objdump", "--disassemble", "--demangle", "--no-show-raw-insn", archive]
    functions: dict[str, list[Instruction]] = {}
    body: list[Instruction] = []
    file = ""
    for line in subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines():
        if "file format" in line:
            file = line.partition(":")[0]
        elif heading := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            body = functions.setdefault(f"{file}: {heading[1]}", [])
        elif parts := re.match(r" *([0-9a-f]+):\t(\S+)\t?(.*?)(?: <.*|\s*//.*)?$", line):
            body.append(Instruction(int(parts[1], 16), parts[2], parts[3]))
    return functions


def branch_target(instruction: Instruction) -> int | None:
    if re.fullmatch(r"bl?|b\.\w+|[ct]bn?z", instruction.name):
        return int(instruction.operands.split()[-1], 16)
    return None


def multiplying_loops(body: list[Instruction], names: set[str]) -> Iterator[list[Instruction]]:
    """The loops that hold one of those instructions, and no branch but their last and any that leave them."""
    for last in body:
        start = branch_target(last)
        if start is None or start > last.address:
            continue
        whole = [each for each in body if start <= each.address < last.address]
        loop = [each for each in whole if branch_target(each) is None]
        exits = [each for each in whole if each not in loop]
        only_leaves = all(
            each.name != "b" and not start <= (branch_target(each) or 0) <= last.address for each in exits
        )
        if any(each.name in names for each in loop) and only_leaves:
            yield loop


def wastes_work(instruction: Instruction) -> bool:
    """A loop that keeps its tile in registers stores nothing, leaves the stack alone, and moves no vector."""
    name, operands = instruction.name, instruction.operands
    if name == "fmla":
        return re.search(r"\.s\[\d\]$", operands) is None
    return name.startswith("st") or "[sp" in operands or (operands.startswith("v") and not name.startswith("ld1"))


def check_loops(tally: Tally, functions: dict[str, list[Instruction]]) -> None:
    for kernel in ("convolve_tile", "multiply_position"):
        loops = [
            loop for name, body in functions.items() if kernel in name for loop in multiplying_loops(body, {"fmla"})
        ]
        multiplies = sorted({sum(each.name == "fmla" for each in loop) for loop in loops})
        tally.check(FULL_TILE_MULTIPLIES in multiplies, f"{kernel}: a whole tile in one loop", f"FMLAs: {multiplies}")
        waste = [f"{each.name} {each.operands}" for loop in loops for each in loop if wastes_work(each)]
        finding = "; ".join(waste[:4]) or f"{len(loops)} loops"
        tally.check(not waste, f"{kernel}: in registers, by element", finding)


def refused_by_armv8(lines: list[str]) -> list[str]:
    """The assembler knows which instructions each version has. Plain ARMv8.0 has no AES or CRC either."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["aarch64-linux-gnu-as", "-march=armv8-a", "-o", f"{folder}/lines.o"]
        done = subprocess.run(command, input="\n".join([*lines, ""]), capture_output=True, text=True, check=False)
    return re.findall(r"Error: (.*)", done.stderr)


def check_version(tally: Tally, functions: dict[str, list[Instruction]]) -> None:
    later = ["aese v0.16b, v1.16b", "sdot v0.4s, v1.16b, v2.16b", "fmla v0.8h, v1.8h, v2.8h", "ldadd w0, w1, [x2]"]
    tally.check(len(refused_by_armv8(later)) == len(later), "the assembler refuses later instructions", "")
    # Operands that are addresses cannot be assembled out of place, and all such instructions are in ARMv8.0.
    lines = {
        f"{each.name} {each.operands}"
        for name, body in functions.items()
        if not name.startswith(ARMV8_2_FILES)
        for each in body
        if branch_target(each) is None and each.name not in {"adr", "adrp"}
    }
    refused = refused_by_armv8(sorted(lines))
    tally.check(not refused, "nothing beyond ARMv8.0", "; ".join(refused[:4]) or f"{len(lines)} distinct instructions")


def main() -> int:
    functions = disassemble(sys.argv[1])
    tally = Tally()
    check_loops(tally, functions)
    check_version(tally, functions)
    return tally.close()


if __name__ == "__main__":
    sys.exit(main())
