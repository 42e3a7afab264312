"""What Python adds to the time per picture, beside the command on the same model, picture and thread count.

    PYTHONPATH=build/python .venv/bin/python bench/python_overhead.py MODEL PICTURE

The two take turns, and each figure is the median over the rounds. The last row shrinks the network to almost nothing,
so its difference is the cost of a call.
"""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import thimble

ROOT = Path(__file__).resolve().parent.parent
THIMBLE = str(ROOT / "build" / "thimble")
WARM_UP = 3


def python_ms(model: str, picture: Any, runs: int, **options: Any) -> float:
    detector = thimble.Detector(model, **options)
    times = []
    for _ in range(WARM_UP + runs):
        start = time.perf_counter()
        detector(picture)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[WARM_UP:])


def bench_ms(model: str, picture: str, runs: int, *options: str) -> float:
    command = [THIMBLE, "bench", model, "--image", picture, "--runs", str(runs), "--json", *options]
    return float(json.loads(subprocess.check_output(command))["latency_ms_median"])


def detect_ms(model: str, picture: str, runs: int, *options: str) -> float:
    """From one line of results to the next, so that starting up is left out."""
    command = [THIMBLE, "detect", "-m", model, *options, *[picture] * (WARM_UP + runs)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        ends = [time.perf_counter() for _ in process.stdout or ()]
    return 1000 * float(np.median(np.diff(ends[WARM_UP - 1 :])))


def compare(name: str, command: Callable[[], float], python: Callable[[], float], rounds: int) -> None:
    pairs = [(command(), python()) for _ in range(rounds)]
    theirs, ours = map(statistics.median, zip(*pairs, strict=True))
    ratios = [second / first for first, second in pairs]
    spread = f"{min(ratios):.3f} to {max(ratios):.3f}"
    print(f"| {name} | {theirs:.3f} | {ours:.3f} | {statistics.median(ratios):.3f} | {spread} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("picture")
    parser.add_argument("--rounds", type=int, default=31)
    parser.add_argument("--runs", type=int, default=7)
    arguments = parser.parse_args()
    model, picture, runs, rounds = arguments.model, arguments.picture, arguments.runs, arguments.rounds
    pixels = np.asarray(Image.open(picture).convert("RGB"))

    print("| Picture | Command, ms | Python, ms | Ratio | Over the rounds |\n|---|---|---|---|---|")
    for name, command, source, threads in (
        ("Array, 1 thread", bench_ms, pixels, 1),
        ("Array, 2 threads", bench_ms, pixels, 2),
        ("File, 1 thread", detect_ms, picture, 1),
    ):
        theirs = partial(command, model, picture, runs, "--threads", str(threads))
        compare(name, theirs, partial(python_ms, model, source, runs, threads=threads), rounds)
    small = str(ROOT / "models" / "plate-detector.onnx")
    theirs = partial(bench_ms, small, picture, 200, "--threads", "1", "--imgsz", "32")
    compare(
        "Array, a network of 32 x 32", theirs, partial(python_ms, small, pixels, 200, threads=1, input_size=32), rounds
    )


if __name__ == "__main__":
    main()
