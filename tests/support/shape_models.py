"""Small detectors with random weights that give masks, key points or angles, and their outputs decoded in NumPy."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

SIDE = 96
STRIDES = (8, 16, 32)
CLASSES = 2
FEATURES = 16
PROTOTYPES = 8
POINTS = 17
BEST = 12

# How each family spells its head: YOLOv5 with anchors, YOLOv8 and 11, and YOLO26, which keeps its best with TopK.
KINDS = ("v5 masks", "v8 masks", "v8 keypoints", "v8 corners", "26 masks", "26 keypoints", "26 corners")


class Graph:
    def __init__(self, seed: int = 0) -> None:
        self.random = np.random.default_rng(seed)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, op: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        results = [f"{op}{len(self.nodes)}.{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(op, names, results, **attributes))
        return results[0] if outputs == 1 else results

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array.astype("f") if array.dtype.kind == "f" else array, name))
        return name

    def conv(self, x: str, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, bias: Any = 0.0) -> Any:
        weights = self.random.normal(0, 1.5 / (inputs**0.5 * kernel), (outputs, inputs, kernel, kernel))
        padding = 0 if stride == kernel else kernel // 2
        return self("Conv", x, weights, np.zeros(outputs) + bias, strides=[stride] * 2, pads=[padding] * 4)

    def part(self, x: str, begin: int, end: int, axis: int = 1) -> Any:
        return self("Slice", x, [begin], [end], [axis])

    def save(self, path: Path, shape: list[Any], outputs: list[str], **metadata: str) -> Path:
        source = helper.make_tensor_value_info("images", TensorProto.FLOAT, shape)
        graph = helper.make_graph(self.nodes, "test", [source], [onnx.ValueInfoProto(name=n) for n in outputs])
        graph.initializer.extend(self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
        helper.set_model_props(model, metadata)
        onnx.save(onnx.shape_inference.infer_shapes(model), path)
        return path


def grid_of(cells: int) -> Any:
    return np.stack(np.meshgrid(np.arange(cells), np.arange(cells))).reshape(2, -1).astype(float)


def anchor_rows(graph: Graph, maps: list[str], side: int) -> Any:
    levels = []
    for features, stride in zip(maps, STRIDES, strict=True):
        fields = 5 + CLASSES + PROTOTYPES
        logits = graph("Reshape", graph.conv(features, FEATURES, 3 * fields), [1, 3, fields, -1])
        logits = graph("Transpose", logits, perm=[0, 1, 3, 2])
        own = graph("Sigmoid", graph.part(logits, 0, 5 + CLASSES, 3))
        centre = graph("Add", graph("Mul", graph.part(own, 0, 2, 3), 2.0), grid_of(side // stride).T - 0.5)
        anchors = np.arange(2.0, 8).reshape(3, 1, 2) * stride / 2
        size = graph("Mul", graph("Pow", graph("Mul", graph.part(own, 2, 4, 3), 2.0), 2.0), anchors)
        parts = (
            graph("Mul", centre, float(stride)),
            size,
            graph.part(own, 4, 99, 3),
            graph.part(logits, 5 + CLASSES, 99, 3),
        )
        levels.append(graph("Reshape", graph("Concat", *parts, axis=3), [1, -1, fields]))
    return graph("Concat", *levels, axis=1)


def distance_columns(graph: Graph, maps: list[str], side: int, is_26: bool, shape: str) -> Any:
    def branch(channels: int, bias: float) -> Any:
        levels = [graph("Reshape", graph.conv(each, FEATURES, channels, bias=bias), [1, channels, -1]) for each in maps]
        return graph("Concat", *levels, axis=2)

    centres = np.hstack([grid_of(side // stride) for stride in STRIDES]) + 0.5
    strides = np.hstack([np.full((side // stride) ** 2, float(stride)) for stride in STRIDES])
    distances, scores = branch(4, 3.5), graph("Sigmoid", branch(CLASSES, -1.5))
    before, after = graph.part(distances, 0, 2), graph.part(distances, 2, 4)
    shift, size = graph("Div", graph("Sub", after, before), 2.0), graph("Add", before, after)
    per_point = 2 if is_26 else 3
    extras = branch({"masks": PROTOTYPES, "keypoints": POINTS * per_point, "corners": 1}[shape], 0)
    if shape == "corners":
        extras = extras if is_26 else graph("Mul", graph("Sub", graph("Sigmoid", extras), 0.25), np.pi)
        x, y, cos, sin = graph.part(shift, 0, 1), graph.part(shift, 1, 2), graph("Cos", extras), graph("Sin", extras)
        turned_x = graph("Sub", graph("Mul", x, cos), graph("Mul", y, sin))
        shift = graph("Concat", turned_x, graph("Add", graph("Mul", x, sin), graph("Mul", y, cos)), axis=1)
    if shape == "keypoints":
        points = graph("Reshape", extras, [1, POINTS, per_point, -1])
        places = graph.part(points, 0, 2, 2)
        places = graph("Add", places, centres) if is_26 else graph("Add", graph("Mul", places, 2.0), centres - 0.5)
        parts = [graph("Mul", places, strides), *([] if is_26 else [graph("Sigmoid", graph.part(points, 2, 3, 2))])]
        extras = graph("Reshape", graph("Concat", *parts, axis=2), [1, POINTS * per_point, -1])
    box = graph("Add", shift, centres), size
    if is_26 and shape != "corners":
        box = graph("Sub", centres, before), graph("Add", centres, after)
    return graph("Concat", graph("Mul", graph("Concat", *box, axis=1), strides), scores, extras, axis=1)


def best_rows(graph: Graph, columns: str) -> Any:
    rows = graph("Transpose", columns, perm=[0, 2, 1])
    scores, places = graph("TopK", graph("Reshape", graph.part(rows, 4, 4 + CLASSES, 2), [-1]), [BEST], outputs=2)
    chosen = graph("Gather", rows, graph("Div", places, CLASSES), axis=1)
    classes = graph("Cast", graph("Mod", places, CLASSES), to=TensorProto.FLOAT)
    middle = [graph("Reshape", each, [1, BEST, 1]) for each in (scores, classes)]
    return graph("Concat", graph.part(chosen, 0, 4, 2), *middle, graph.part(chosen, 4 + CLASSES, 999, 2), axis=2)


def save_shape_model(path: Path, kind: str, side: int = SIDE) -> Path:
    """It has no metadata, so only its graph tells what it is. Its weights are the same at any side."""
    family, shape = kind.split()
    graph = Graph()
    fine = graph("Tanh", graph.conv(graph("Sub", "images", 0.5), 3, FEATURES, 4, 4))
    maps = [fine]
    for _ in STRIDES:
        maps.append(graph("Tanh", graph.conv(maps[-1], FEATURES, FEATURES, 3, 2)))
    if family == "v5":
        outputs = [anchor_rows(graph, maps[1:], side)]
    else:
        columns = distance_columns(graph, maps[1:], side, family == "26", shape)
        outputs = [best_rows(graph, columns) if family == "26" else columns]
    if shape == "masks":
        outputs.append(graph("Tanh", graph.conv(fine, FEATURES, PROTOTYPES, 3)))
    return graph.save(path, [1, 3, side, side], outputs)


def blotches(height: int, width: int, seed: int = 0) -> Any:
    colours = np.random.default_rng(seed).integers(0, 256, (height // 12 + 1, width // 12 + 1, 3), np.uint8)
    return cv2.resize(colours, (width, height), interpolation=cv2.INTER_CUBIC)


def outputs_of(model: Path, pixels: Any) -> Any:
    tensor = pixels.transpose(2, 0, 1)[None].astype(np.float32) / 255
    return onnxruntime.InferenceSession(model).run(None, {"images": tensor})


def predictions(outputs: list[Any], kind: str) -> tuple[Any, Any, Any, Any]:
    """Centres and sizes, scores, classes and extra fields, best first."""
    family, shape = kind.split()
    rows = outputs[0][0].T if family == "v8" else outputs[0][0]
    if family == "26":
        corners = np.hstack(((rows[:, :2] + rows[:, 2:4]) / 2, rows[:, 2:4] - rows[:, :2]))
        return rows[:, :4] if shape == "corners" else corners, rows[:, 4], rows[:, 5].astype(int), rows[:, 6:]
    first = 5 if family == "v5" else 4
    scores = rows[:, first : first + CLASSES] * (rows[:, 4:5] if family == "v5" else 1)
    order = np.argsort(-scores.max(1), kind="stable")
    return rows[order, :4], scores.max(1)[order], scores.argmax(1)[order], rows[order, first + CLASSES :]


def corners_of(box: Any, angle: float) -> Any:
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return box[:2] + (np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) * box[2:] / 2) @ turn


def mask_of(prototypes: Any, coefficients: Any, box: Any, size: tuple[int, int]) -> Any:
    """For a picture of that width and height which fills the input. `box` is x1, y1, x2, y2 in its pixels."""
    sums = cv2.resize(np.tensordot(coefficients, prototypes[0], 1), size, interpolation=cv2.INTER_LINEAR)
    y, x = np.indices(sums.shape)
    return (sums > 0) & (x >= box[0]) & (x < box[2]) & (y >= box[1]) & (y < box[3])
