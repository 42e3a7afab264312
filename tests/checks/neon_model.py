"""Models the inner loop of each aarch64 matrix kernel with llvm-mca, for the cores of the Raspberry Pi 3, 4 and 5.

The share of peak is the cycles for which the loop's multiplications fill their pipelines, over those of the loop. It
is a model with every load a hit in the first-level cache, and no timing. LLVM has no model of its own for the
Cortex-A72 or the A76, so the A57, which the first revises, and the Neoverse N1, the second's twin, stand for them.
"""

import re
import subprocess
import sys

from neon_code import Instruction, disassemble, multiplying_loops
from product import Tally

CORES = {"Cortex-A53": "cortex-a53", "Cortex-A72": "cortex-a57", "Cortex-A76": "neoverse-n1"}
ITERATIONS = 100
# A third of the ARMv8.0 loop adds up products, which on the A53 shares one pipeline with multiplying.
LEAST_SHARE = {"Cortex-A53": 0.3, "Cortex-A72": 0.8, "Cortex-A76": 0.8}

# The kernel, part of its function's name, its multiplications, and the cores that run it.
KERNELS = [
    ("float32", "convolve_tile", {"fmla"}, list(CORES)),
    ("int8, ARMv8.0", "neon.cpp.o", {"smull", "smull2", "smlal", "smlal2"}, ["Cortex-A53", "Cortex-A72"]),
    ("int8, sdot", "neon_dot.cpp.o", {"sdot"}, ["Cortex-A76"]),
    ("float16", "neon_half.cpp.o", {"fmla"}, ["Cortex-A76"]),
]


def model(loop: list[Instruction], core: str, figure: str) -> float:
    command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={CORES[core]}", f"-iterations={ITERATIONS}"]
    source = "".join(f"{each.name} {each.operands}\n" for each in loop)
    report = subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout
    return float(re.findall(rf"{figure}: +([\d.]+)", report)[0])


def main() -> int:
    functions = disassemble(sys.argv[1])
    tally = Tally()
    for kernel, part, names, cores in KERNELS:
        loops = [loop for name, body in functions.items() if part in name for loop in multiplying_loops(body, names)]
        loop = max(loops, key=lambda each: (sum(one.name in names for one in each), -len(each)))
        multiplications = [each for each in loop if each.name in names]
        spills = [each for each in loop if each.name.startswith("st") or "[sp" in each.operands]
        tally.check(
            not spills, f"{kernel}: in registers", f"{len(multiplications)} of {len(loop)} instructions multiply"
        )
        for core in cores:
            share = model(multiplications, core, "Block RThroughput") * ITERATIONS / model(loop, core, "Total Cycles")
            tally.check(share >= LEAST_SHARE[core], f"{kernel} on a modelled {core}", f"{share:.0%} of peak")
    return tally.close()


if __name__ == "__main__":
    sys.exit(main())
