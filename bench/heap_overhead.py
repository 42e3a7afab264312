"""What `thimble mem run` costs the measured program, beside heaptrack.

    python3 bench/heap_overhead.py [--rounds N] [--only pairs|python|rss] [--baseline OTHER_BUILD]

Each workload times itself, so neither tool's start-up or later analysis counts. The tools take turns in every round,
and medians are printed; with --baseline, another build of thimble takes its turns too.
It needs heaptrack, a C compiler, and memory/malloc_pairs.c in $THIMBLE_SHARED.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("THIMBLE_SHARED", ROOT.parent / "shared"))
THIMBLE_MEM = "libexec/thimble/thimble-mem"

# A real program with deep and varied stacks: CPython, with its own pools turned off, compiling part of its library.
PYTHON_WORKLOAD = """
import argparse, ast, inspect, time, typing
sources = [inspect.getsource(module) for module in (argparse, inspect, typing)]
start = time.perf_counter()
for source in sources * 2:
    compile(ast.parse(source), "source", "exec")
print("RESULT", (time.perf_counter() - start) * 1000)
"""


def prefixes(scratch: Path, baseline: Path | None) -> dict[str, list[str]]:
    tools: dict[str, list[str]] = {"native": []}
    for ending, build in (("", ROOT / "build"), (", baseline", baseline)):
        if build is not None:
            run = [str(build / THIMBLE_MEM), "run", "--quiet"]
            tools["counting" + ending] = [*run, "--no-stacks", "--"]
            tools["stacks" + ending] = [*run, "--"]
    return {**tools, "heaptrack": ["heaptrack", "-o", str(scratch / "heaptrack")]}


def medians(command: list[str], pattern: str, tools: dict[str, list[str]], rounds: int) -> dict[str, float]:
    environment = {**os.environ, "PYTHONMALLOC": "malloc"}
    samples: dict[str, list[float]] = {}
    for _ in range(rounds):
        for tool, prefix in tools.items():
            printed = subprocess.run(
                prefix + command, capture_output=True, text=True, check=True, env=environment
            ).stdout
            match = re.search(pattern, printed, re.MULTILINE)
            if match is None:
                sys.exit(f"{command[0]} printed no result under {tool}:\n{printed}")
            samples.setdefault(tool, []).append(float(match.group(1)))
    return {tool: statistics.median(values) for tool, values in samples.items()}


def show(title: str, figures: dict[str, float]) -> None:
    native, peer = figures["native"], figures["heaptrack"]
    print(f"\n{title:38}{'of heaptrack':>14}{'added':>10}{'of its added':>14}")
    for tool, value in figures.items():
        added = value - native
        print(f"  {tool:24}{value:12.1f}{value / peer:14.3f}{added:10.1f}{added / (peer - native):14.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["pairs", "python", "rss"])
    parser.add_argument("--baseline", type=Path)
    options = parser.parse_args()
    source = SHARED / "memory/malloc_pairs.c"
    if shutil.which("heaptrack") is None or not source.exists():
        sys.exit(f"needs heaptrack and {source}")

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        pairs = str(scratch / "malloc_pairs")
        subprocess.run(["cc", "-O2", "-g", "-pthread", str(source), "-o", pairs], check=True)
        workloads = [
            ("pairs", "ns a pair, 1 thread", [pairs, "1000000", "1"], r"^NS (\S+)"),
            ("pairs", "ns a pair a thread, 2 threads", [pairs, "500000", "2"], r"^NS (\S+)"),
            ("python", "ms in CPython", [sys.executable, "-c", PYTHON_WORKLOAD], r"^RESULT (\S+)"),
            ("rss", "KiB of peak RSS in grep", ["grep", "VmHWM", "/proc/self/status"], r"^VmHWM:\s+(\d+)"),
        ]
        for kind, title, command, pattern in workloads:
            if options.only in (None, kind):
                show(title, medians(command, pattern, prefixes(scratch, options.baseline), options.rounds))


if __name__ == "__main__":
    main()
