"""The time and memory of `thimble plates`, beside another build's. Each build uses its own built-in models.

The two take turns on each set of photographs, with one thread. A time is the least CPU time of the whole process,
divided by the number of pictures.
"""

import os
import subprocess
import sys

from product import CORPUS, THIMBLE, Tally

SETS = ("plates-more", "plates-us", "plates-br")
ROUNDS = 3
MOST_RATIO = 1.5
BUDGET_MIB = 16


def measure(program: object, *words: object) -> tuple[float, float]:
    """Seconds of CPU time, and the peak resident set in MiB."""
    timed = ["/usr/bin/time", "-f", "%U %S %M", program, "plates", "--threads=1", *words]
    result = subprocess.run(list(map(str, timed)), capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"error: {program} failed: {result.stderr}")
    user, system, kibibytes = map(float, result.stderr.split()[-3:])
    return user + system, kibibytes / 1024


def main() -> int:
    other, options = sys.argv[1], sys.argv[2:]
    tally = Tally()
    for name in SETS:
        folder = CORPUS / "images" / name
        rounds = [(measure(other, folder)[0], measure(THIMBLE, folder, *options)[0]) for _ in range(ROUNDS)]
        theirs, ours = (1000 * min(times) / len(os.listdir(folder)) for times in zip(*rounds, strict=True))
        finding = f"{ours:.1f} ms against {theirs:.1f} ms: {ours / theirs:.2f} times"
        tally.check(ours <= MOST_RATIO * theirs, f"{name}: a picture", finding)
        peak = measure(THIMBLE, folder, f"--budget={BUDGET_MIB}M", *options)[1]
        tally.check(peak <= BUDGET_MIB, f"{name}: peak with --budget {BUDGET_MIB}M", f"{peak:.1f} MiB")
    return tally.close()


if __name__ == "__main__":
    sys.exit(main())
