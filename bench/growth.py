"""Runs each kind of job at its usual size and at ten times that, and prints the table of docs/limits.md."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
THIMBLE = ROOT / "build" / "thimble"
DETECTOR = ROOT / "models" / "plate-detector.onnx"
ROUNDS = 5
# Sorting, and caches that no longer hold the data, make ten times the work cost somewhat more than ten times.
MOST_GROWTH = 20

ALLOCATOR = """
#include <stdlib.h>
int main(int count, char **words) {
  void **last = 0;
  for (long left = atol(words[count - 1]); left > 0; --left) {
    void **block = malloc(16 + left % 64);
    *block = last;
    last = block;
  }
  return last == 0;
}
"""

Words = list[object]


def save_model(nodes: list[Any], weights: list[Any], input_shape: list[int], output_shape: list[int]) -> str:
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, input_shape)
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, output_shape)
    graph = helper.make_graph(nodes, "growth", [x], [y], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), "model.onnx")
    return "model.onnx"


def nodes(count: int) -> Words:
    """Residual blocks of Conv, Sigmoid, Mul and Add."""
    shape, blocks = [1, 16, 40, 40], count // 4
    names = ["x", *(f"t{index}" for index in range(blocks - 1)), "y"]
    random = np.random.default_rng(0)
    weights = [
        numpy_helper.from_array(random.normal(0, 0.01, (16, 16, 3, 3)).astype("f4"), f"w{i}") for i in range(blocks)
    ]
    chain = []
    for i in range(blocks):
        chain += [
            helper.make_node("Conv", [names[i], f"w{i}"], [f"c{i}"], pads=[1] * 4),
            helper.make_node("Sigmoid", [f"c{i}"], [f"s{i}"]),
            helper.make_node("Mul", [f"c{i}", f"s{i}"], [f"m{i}"]),
            helper.make_node("Add", [f"m{i}", names[i]], [names[i + 1]]),
        ]
    np.save("x.npy", np.ones(shape, np.float32))
    return ["run", save_model(chain, weights, shape, shape), "--input", "x.npy", "--output", "."]


def packed_nodes(count: int) -> Words:
    command, model, *rest = nodes(count)
    subprocess.run([THIMBLE, "pack", str(model), "-o", "model.thimble"], capture_output=True, check=True)
    return [command, "model.thimble", *rest]


def photograph(pixels: int) -> str:
    height = round((pixels * 3 / 4) ** 0.5)
    Image.open(ROOT / "examples" / "car.jpg").resize((pixels // height, height)).save("photo.jpg", quality=90)
    return "photo.jpg"


def pictures(count: int) -> Words:
    source = photograph(640 * 480)
    Path("folder").mkdir()
    for index in range(count):
        os.link(source, f"folder/{index}.jpg")
    return ["detect", "-m", DETECTOR, "folder"]


def pixels(count: int) -> Words:
    return ["detect", "-m", DETECTOR, photograph(count)]


def candidates(count: int) -> Words:
    """The most work for NMS: one box fewer than --max-det survives, and all others meet only the last survivor."""
    place = np.minimum(np.arange(count), 298)
    ones = np.ones(count)
    rows = np.stack(
        [place % 20 * 30 + 9, place // 20 * 30 + 90, 9 * ones, 9 * ones, np.linspace(1, 0.5, count), ones], 1
    )
    graph = [
        helper.make_node("ReduceMean", ["x"], ["mean"], keepdims=0),
        helper.make_node("Max", ["rows", "mean"], ["y"]),
    ]
    model = save_model(
        graph, [numpy_helper.from_array(rows[None].astype("f4"), "rows")], [1, 3, 640, 640], [1, count, 6]
    )
    return ["detect", "-m", model, "--head", "yolov5", "--conf", 0.01, photograph(640 * 480)]


def labels(count: int) -> Words:
    boxes = [{"image_id": 1, "category_id": 1, "bbox": [index % 600, index % 440, 40, 40]} for index in range(count)]
    images = [{"id": 1, "file_name": photograph(640 * 480)}]
    Path("labels.json").write_text(
        json.dumps({"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "plate"}]})
    )
    return ["val", "-m", DETECTOR, "labels.json", "--images", "."]


def watch(settings: dict[str, Any]) -> Words:
    Path("watch.yaml").write_text(json.dumps(settings))
    return ["watch", "watch.yaml", "--check"]


def cameras(count: int) -> Words:
    zones = {f"zone{index}": [[0, 0], [1, 0], [1, 1]] for index in range(10)}
    camera = {"source": str(ROOT / "examples" / "barrier.mp4"), "plates": {}, "zones": zones}
    return watch({"cameras": {f"camera{index}": camera for index in range(count)}})


def listed_plates(count: int) -> Words:
    rows = (f"AB{index:05},Someone,2027-01-01,Mon-Fri\n" for index in range(count))
    Path("allowed.csv").write_text("plate,name,from,days\n" + "".join(rows))
    camera = {"source": str(ROOT / "examples" / "barrier.mp4"), "plates": {}}
    return watch({"cameras": {"gate": camera}, "allow_list": "allowed.csv"})


def allocations(count: int) -> Words:
    subprocess.run(["cc", "-xc", "-o", "allocator", "-"], input=ALLOCATOR, text=True, check=True)
    return ["mem", "run", "--", "./allocator", count]


def recorded_sites(count: int) -> Words:
    calls = "".join(f"kept = malloc({16 + index});\n" for index in range(count))
    source = f"#include <stdlib.h>\nvoid *volatile kept;\nint main(void) {{\n{calls}}}\n"
    Path("sites.c").write_text(source)
    subprocess.run(["cc", "-g", "-o", "sites", "sites.c"], check=True)
    subprocess.run([THIMBLE, "mem", "run", "-o", "sites.json", "--", "./sites"], capture_output=True, check=True)
    return ["mem", "report", "sites.json"]


def members(count: int) -> Words:
    variables = "".join(f"int variable{index} = 1;" for index in range(20))
    subprocess.run(["cc", "-xc", "-c", "-o", "member.o", "-"], input=variables, text=True, check=True)
    subprocess.run(["ar", "qcS", "all.a", *["member.o"] * count], check=True)
    return ["cow", "all.a"]


JOBS: list[tuple[str, Callable[[int], Words], int]] = [
    ("Nodes, `run`", nodes, 1000),
    ("Nodes in a `.thimble` file, `run`", packed_nodes, 1000),
    ("Pictures in a folder, `detect`", pictures, 200),
    ("Pixels, `detect`", pixels, 12_000_000),
    ("NMS candidates, `detect`", candidates, 3000),
    ("Labelled boxes, `val`", labels, 20_000),
    ("Cameras, `watch --check`", cameras, 6),
    ("Rows of an allow-list, `watch --check`", listed_plates, 500),
    ("Live allocations, `mem run`", allocations, 1_000_000),
    ("Places in a heap record, `mem report`", recorded_sites, 1000),
    ("Archive members, `cow`", members, 2000),
]


def run_once(words: Words) -> tuple[float, float]:
    """Milliseconds and MiB."""
    command = ["/usr/bin/time", "-o", "peak", "-f", "%M", THIMBLE, *words]
    start = time.perf_counter()
    subprocess.run([str(word) for word in command], capture_output=True, check=True)
    return (time.perf_counter() - start) * 1e3, int(Path("peak").read_text()) / 1024


def measure(prepare: Callable[[int], Words], size: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        words = prepare(size)
        return min(run_once(words) for _ in range(ROUNDS))


def main() -> int:
    print("| Input | Size | Milliseconds | At ten times | Peak RSS, MiB | At ten times |\n|---|--:|--:|--:|--:|--:|")
    worst = 0.0
    for name, prepare, size in JOBS:
        (usual_ms, usual_mib), (large_ms, large_mib) = measure(prepare, size), measure(prepare, 10 * size)
        print(
            f"| {name} | {size:,} | {usual_ms:.0f} | {large_ms:.0f} | {usual_mib:.1f} | {large_mib:.1f} |", flush=True
        )
        worst = max(worst, large_ms / usual_ms, large_mib / usual_mib)
    return 0 if worst <= MOST_GROWTH else 1


if __name__ == "__main__":
    sys.exit(main())
