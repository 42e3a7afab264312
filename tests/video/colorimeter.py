"""A detector that reports what it sees: a box for each of 4 x 4 cells, scored with its mean red, green and blue."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
THIMBLE = os.environ.get("THIMBLE_PROGRAM", str(ROOT / "build" / "thimble"))
CELLS = 4
SIDE = 64


def detect_command(folder: Path) -> list[str]:
    """Writes the model into the folder."""
    cell = SIDE // CELLS
    boxes = [[(x + 0.5) * cell, (y + 0.5) * cell, cell / 2, cell / 2, 1] for y in range(CELLS) for x in range(CELLS)]
    nodes = [
        helper.make_node("AveragePool", ["images"], ["means"], kernel_shape=[cell, cell], strides=[cell, cell]),
        helper.make_node("Reshape", ["means", "shape"], ["flat"]),
        helper.make_node("Transpose", ["flat"], ["scores"], perm=[0, 2, 1]),
        helper.make_node("Concat", ["boxes", "scores"], ["output"], axis=2),
    ]
    graph = helper.make_graph(
        nodes,
        "colorimeter",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, SIDE, SIDE])],
        [helper.make_tensor_value_info("output", TensorProto.FLOAT, [1, CELLS**2, 8])],
        [
            numpy_helper.from_array(np.array([1, 3, CELLS**2], np.int64), "shape"),
            numpy_helper.from_array(np.array([boxes], np.float32), "boxes"),
        ],
    )
    model = folder / "colorimeter.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), model)
    options = "--head yolov5 --fit stretch --multi-label --conf 0.001 --threads 1"
    return [THIMBLE, "detect", "-m", str(model), *options.split()]


def colours(line: Any) -> NDArray[np.float64]:
    """By row, column and channel, from 0 to 255."""
    cells = np.zeros((CELLS, CELLS, 3))
    for found in line["detections"]:
        x, y = found["box"][:2]
        cells[int(y / line["height"] * CELLS), int(x / line["width"] * CELLS), found["class"]] = 255 * found["score"]
    return cells


def shown_number(line: Any) -> int:
    """Of a frame from rtsp_server.py, whose cells are its bits."""
    return sum(1 << bit for bit, value in enumerate(colours(line)[:, :, 1].flat) if value > 128)
