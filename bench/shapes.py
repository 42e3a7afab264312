"""Prints the tables of docs/shapes.md, and that of small objects in docs/commands.md."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
import product
from numpy.typing import NDArray
from PIL import Image
from product import CORPUS, THIMBLE

import thimble

BUS = CORPUS / "images/common/bus.jpg"
ROUNDS, RUNS, WARMING_RUNS = 7, 15, 3
PLAIN = {
    "yolov8n-seg": CORPUS / "models/yolov8n.onnx",
    "yolo11n-pose": Path(os.environ["THIMBLE_EXPORTS"], "yolo11n.onnx"),
}
CELL, ACROSS, DOWN = (480, 360), 8, 6
PERSON = 1


def milliseconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(WARMING_RUNS + RUNS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * median(times[WARMING_RUNS:])


def time_thimble(model: Path, threads: int) -> float:
    detector, pixels = thimble.Detector(model, threads=threads), np.asarray(Image.open(BUS))
    return milliseconds(lambda: detector.detect(pixels))


def time_peer(model: Path, threads: int) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    tensor = np.asarray(Image.open(BUS).resize((640, 640)), np.float32).transpose(2, 0, 1)[None].copy() / 255
    return milliseconds(lambda: session.run(None, {"images": tensor}))


def in_new_process(turn: Callable[[Path, int], float], model: Path, threads: int) -> float:
    """So that neither engine's idle threads spin beside the other's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(turn, model, threads).result()


def arena_mib(model: Path, threads: int) -> float:
    return int(json.loads(product.thimble("plan", model, "--json", "--threads", threads))["arena_bytes"]) / 2**20


def print_shapes() -> None:
    print("| Model | Threads | Arena, MiB | Over the plain detector's | thimble, ms | ONNX Runtime, ms | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, plain in PLAIN.items():
        model = CORPUS / f"models/{name}.onnx"
        for threads in (1, 2):
            turns = [
                [in_new_process(each, model, threads) for each in (time_thimble, time_peer)] for _ in range(ROUNDS)
            ]
            ours, theirs = np.median(turns, 0)
            ratios = [first / second for first, second in turns]
            arena = arena_mib(model, threads)
            memory = f"{arena:.1f} | {arena / arena_mib(plain, threads):.2f}"
            ratio = f"**{median(ratios):.2f}** ({min(ratios):.2f} to {max(ratios):.2f})"
            print(f"| {name} | {threads} | {memory} | {ours:.1f} | {theirs:.1f} | {ratio} |")


def make_mosaic(path: Path) -> NDArray[np.float64]:
    """Of the first COCO pictures that have people. Gives their boxes."""
    labels = json.loads((CORPUS / "labels/instances.json").read_text())
    people = [each for each in labels["annotations"] if each["category_id"] == PERSON and not each["iscrowd"]]
    pictures = [image for image in labels["images"] if any(each["image_id"] == image["id"] for each in people)]
    mosaic = Image.new("RGB", (ACROSS * CELL[0], DOWN * CELL[1]))
    boxes = []
    for place, image in enumerate(pictures[: ACROSS * DOWN]):
        left, top = place % ACROSS * CELL[0], place // ACROSS * CELL[1]
        scale = min(CELL[0] / image["width"], CELL[1] / image["height"])
        size = round(scale * image["width"]), round(scale * image["height"])
        mosaic.paste(Image.open(CORPUS / image["file_name"]).resize(size), (left, top))
        for x, y, width, height in (each["bbox"] for each in people if each["image_id"] == image["id"]):
            boxes.append(scale * np.array([x, y, x + width, y + height]) + [left, top, left, top])
    mosaic.save(path, quality=95)
    return np.array(boxes)


def count_found(truth: NDArray[np.float64], boxes: list[list[float]]) -> int:
    """Each box takes the person whom it overlaps most, if that is by half."""
    left = truth
    for box in np.array(boxes):
        shared = (np.minimum(left[:, 2:], box[2:]) - np.maximum(left[:, :2], box[:2])).clip(0).prod(1)
        overlaps = shared / ((left[:, 2:] - left[:, :2]).prod(1) + (box[2:] - box[:2]).prod() - shared)
        if overlaps.max(initial=0) >= 0.5:
            left = np.delete(left, overlaps.argmax(), 0)
    return len(truth) - len(left)


def print_small_objects(folder: Path) -> None:
    truth = make_mosaic(folder / "mosaic.jpg")
    print(f"| Option | Found, of {len(truth)} | Wrong boxes | Seconds | Peak RSS, MiB |\n|---|--:|--:|--:|--:|")
    for option in ("--imgsz 640", "--tile 640", "--imgsz 2176x3840"):
        words = [
            "/usr/bin/time",
            "-f",
            "%e %M",
            THIMBLE,
            "detect",
            "-m",
            CORPUS / "models/yolov5n.onnx",
            *option.split(),
        ]
        words += ["--classes", "person", "--threads", "2", folder / "mosaic.jpg"]
        runs = [subprocess.run([*map(str, words)], capture_output=True, text=True, check=True) for _ in range(3)]
        seconds, peaks = np.array([run.stderr.split() for run in runs], float).T
        boxes = [each["box"] for each in json.loads(runs[0].stdout)["detections"]]
        found = count_found(truth, boxes)
        print(f"| `{option}` | {found} | {len(boxes) - found} | {min(seconds):.2f} | {max(peaks) / 1024:.1f} |")


if __name__ == "__main__":
    if not PLAIN["yolo11n-pose"].exists():
        sys.exit("error: it needs the plain YOLO11n; run scripts/make-exports yolo11n")
    print_shapes()
    with tempfile.TemporaryDirectory() as scratch:
        print_small_objects(Path(scratch))
