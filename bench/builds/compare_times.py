"""Times the builds in turn, round after round, so that whatever else the machine does falls on both alike.

Noise only ever adds time. The ratio of the minima is therefore the steadier, but one lucky run can move it, so a case
fails only if the ratio of the medians is too high as well.
"""

import json
import statistics
import sys
import time

from product import CORPUS, Tally
from two_builds import BUS, OTHER_PLATE_READER, PLATE_DETECTOR, PLATE_PICTURES, YOLOV5, Build, Builds

MOST_RATIO = 1.03
LEAST_ROUNDS = 2
RUNS_IN_A_BENCH = 8

MODELS = CORPUS / "models"
CASES: dict[str, list[object]] = {
    "yolov5n, to boxes, 1 thread": ["bench", YOLOV5, "--image", BUS, "--threads=1"],
    "yolov5n, to boxes, 2 threads": ["bench", YOLOV5, "--image", BUS, "--threads=2"],
    "yolov5n, to boxes, 1 thread, in 18M": ["bench", YOLOV5, "--image", BUS, "--threads=1", "--budget=18M"],
    "yolov5n, to tensors, 1 thread": ["bench", YOLOV5, "--threads=1"],
    "yolov5n-int8-qdq, to boxes, 1 thread": ["bench", MODELS / "yolov5n-int8-qdq.onnx", "--image", BUS, "--threads=1"],
    "yolov8n, to boxes, 2 threads": ["bench", MODELS / "yolov8n.onnx", "--image", BUS, "--threads=2"],
    "yolox-nano, to boxes, 1 thread": ["bench", MODELS / "yolox-nano.onnx", "--image", BUS, "--threads=1"],
    "squeezenet, to tensors, 1 thread": ["bench", MODELS / "squeezenet1.1-fp16.onnx", "--threads=1"],
    "plate-detector, to boxes, 2 threads": ["bench", PLATE_DETECTOR, "--image", BUS, "--threads=2"],
    "plate-reader-cct-xs, to tensors, 1 thread": ["bench", OTHER_PLATE_READER, "--threads=1"],
    "detect, the whole process": ["detect", "-m", YOLOV5, BUS, "--threads=2"],
    "plates on a folder, the whole process": ["plates", PLATE_PICTURES, "--threads=2"],
}


def milliseconds(build: Build, words: list[object]) -> float:
    """The fastest run of a bench, or any other command from start to end."""
    is_bench = words[0] == "bench"
    start = time.perf_counter()
    outcome = build.thimble(*words, *(["--runs", RUNS_IN_A_BENCH, "--json"] if is_bench else []))
    elapsed = 1000 * (time.perf_counter() - start)
    if outcome.status != 0:
        sys.exit(f"error: {build.folder} failed on {words}: {outcome.messages}")
    return float(json.loads(outcome.output)["latency_ms_min"]) if is_bench else elapsed


def compare_times(builds: Builds, seconds: float, tally: Tally) -> None:
    samples: dict[str, tuple[list[float], list[float]]] = {name: ([], []) for name in CASES}
    end = time.monotonic() + seconds
    rounds = 0
    while rounds < LEAST_ROUNDS or time.monotonic() < end:
        for name, words in CASES.items():
            # The second finds the caches warm, so the builds take turns at going first.
            for side in (rounds % 2, 1 - rounds % 2):
                samples[name][side].append(milliseconds(builds[side], words))
        rounds += 1
    print(f"      {rounds} rounds")
    for name, (old, new) in samples.items():
        minima, medians = min(new) / min(old), statistics.median(new) / statistics.median(old)
        finding = f"{min(old):7.2f} ms {min(new):7.2f} ms   minima {minima:.3f}, medians {medians:.3f}"
        tally.check(min(minima, medians) <= MOST_RATIO, name, finding)
