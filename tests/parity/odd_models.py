"""Small models whose answers are known by construction, and whose metadata each test chooses."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

SIDE = 128
CELL = 8
ANCHORS_IN_A_LEVEL = 3
# Not the stock ones, whose first is 10 x 13.
OWN_ANCHORS = "[[12, 6, 16, 30, 33, 23], [30, 61, 62, 45, 59, 119], [116, 90, 156, 198, 373, 326]]"
ALPHABET = "AB_"
PLATE_TEXT = "ABA"


def save(path: Path, nodes: list[Any], shapes: dict[str, list[int]], constants: Any, metadata: dict[str, str]) -> Path:
    """The first of `shapes` is the input, and the rest are outputs."""
    ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()]
    weights = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, path.stem, ports[:1], ports[1:], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def save_detector(path: Path, classes: int, **metadata: str) -> Path:
    """YOLOv5 without its decoding, so that only its metadata can hold its anchors.

    Each red cell of 8 x 8 is an object of the last class, of the first anchor's size. Redder ones score higher.
    """
    fields = 5 + classes
    nodes = []
    shapes = {"images": [1, 3, SIDE, SIDE]}
    constants: dict[str, NDArray[Any]] = {}
    for stride in (CELL, 2 * CELL, 4 * CELL):
        weights = np.zeros((ANCHORS_IN_A_LEVEL, fields, 3), np.float32)
        bias = np.zeros((ANCHORS_IN_A_LEVEL, fields), np.float32)
        bias[:, 4:] = -10
        if stride == CELL:
            weights[0, 4, 0] = 12
            bias[0, -1] = 10
        cells = SIDE // stride
        constants |= {
            f"weights{stride}": weights.reshape(-1, 3, 1, 1),
            f"bias{stride}": bias.ravel(),
            f"shape{stride}": np.array([1, ANCHORS_IN_A_LEVEL, fields, cells, cells], np.int64),
        }
        window = [stride, stride]
        nodes += [
            helper.make_node("AveragePool", ["images"], [f"means{stride}"], kernel_shape=window, strides=window),
            helper.make_node("Conv", [f"means{stride}", f"weights{stride}", f"bias{stride}"], [f"logits{stride}"]),
            helper.make_node("Reshape", [f"logits{stride}", f"shape{stride}"], [f"fields{stride}"]),
            helper.make_node("Transpose", [f"fields{stride}"], [f"output{stride}"], perm=[0, 1, 3, 4, 2]),
        ]
        shapes[f"output{stride}"] = [1, ANCHORS_IN_A_LEVEL, cells, cells, fields]
    return save(path, nodes, shapes, constants, metadata)


def save_reader(path: Path, **metadata: str) -> Path:
    """It reads PLATE_TEXT in any crop, the more surely the redder that is. So a margin shows in its confidence."""
    is_right = np.array([[symbol == wanted for symbol in ALPHABET] for wanted in PLATE_TEXT], np.float32).ravel()
    nodes = [
        helper.make_node("GlobalAveragePool", ["images"], ["means"]),
        helper.make_node("Flatten", ["means"], ["colour"]),
        helper.make_node("Gemm", ["colour", "weights", "bias"], ["logits"]),
    ]
    shapes = {"images": [1, 3, 16, 64], "logits": [1, is_right.size]}
    constants = {"weights": np.outer([2, 0, 0], is_right).astype(np.float32), "bias": 2 * is_right}
    return save(path, nodes, shapes, constants, {"alphabet": ALPHABET, "decoding": "slots"} | metadata)


def save_scene(path: Path, objects: int) -> Path:
    """Up to 64 red cells on black, 16 pixels apart, row by row, each less red than the last. The first is at (8, 8)."""
    pixels = np.zeros((SIDE, SIDE, 3), np.uint8)
    for number in range(objects):
        top, left = (CELL + 2 * CELL * place for place in divmod(number, SIDE // CELL // 2))
        pixels[top : top + CELL, left : left + CELL, 0] = 255 - number // 2
        pixels[top : top + CELL // 2, left : left + CELL, 0] -= number % 2
    Image.fromarray(pixels).save(path)
    return path
