"""Small detectors with random weights, whose heads are spelt as each family's exporter spells them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import head_decodings as read
import numpy as np
import onnx
from onnx import TensorProto, helper
from shape_models import Graph

SIDE = 128
FEATURES = 16
CLASSES = 3
QUERIES = 20


class Detector(Graph):
    """A backbone with a map for each stride, and the steps that heads share."""

    def __init__(
        self, expects: read.Input, levels: int = 3, source: Callable[[Graph], str] = lambda _: "images"
    ) -> None:
        super().__init__()
        self.side_inputs: list[Any] = []
        spread = 255 / np.mean(expects.deviation)
        weights = self.random.normal(0, 0.6 / spread, (FEATURES, 3, 4, 4))
        grey = np.broadcast_to((128 - np.asarray(expects.mean)) / expects.deviation, 3)
        x = self("Tanh", self("Conv", source(self), weights, -weights.sum((2, 3)) @ grey, strides=[4, 4]))
        self.maps = [x := self("Tanh", self.conv(x, FEATURES, FEATURES, 3, 2)) for _ in range(levels)]

    def layer(self, channels: int, kernel: int = 1, bias: float = 0) -> list[str]:
        return [self.conv(each, FEATURES, channels, kernel, bias=bias) for each in self.maps]

    def each(self, op: str, tensors: list[str], *operands: Any, **attributes: Any) -> list[str]:
        return [self(op, one, *operands, **attributes) for one in tensors]

    def by_cell(self, maps: list[str], fields: int) -> list[str]:
        return self.each("Reshape", self.each("Transpose", maps, perm=[0, 2, 3, 1]), [1, -1, fields])

    def by_anchor(self, fields: int) -> Any:
        split = self.each("Reshape", self.layer(3 * fields), [1, 3, fields, -1])
        levels = self.each("Reshape", self.each("Transpose", split, perm=[0, 1, 3, 2]), [1, -1, fields])
        return self("Concat", *levels, axis=1)

    def joined(self, channels: int, fields: int = 0, kernel: int = 1, bias: float = 0) -> Any:
        return self("Concat", *self.by_cell(self.layer(channels, kernel, bias), fields or channels), axis=1)

    def fields(self, rows: str, *edges: int) -> list[str]:
        return [self.part(rows, begin, end, -1) for begin, end in pairwise(edges)]

    def side_by_side(self, *parts: str) -> Any:
        return self("Concat", *parts, axis=-1)

    def corners_and_scores(self, bins: int = 17, kernel: int = 1) -> tuple[str, str]:
        """As YOLO-NAS and PP-YOLOE decode them."""
        grid, strides = read.cells(SIDE)
        spread = self("Softmax", self("Reshape", self.joined(4 * bins, kernel=kernel), [1, -1, 4, bins]), axis=-1)
        before, after = self.fields(self("MatMul", spread, np.arange(bins) / 1.0), 0, 2, 4)
        corners = self.side_by_side(self("Sub", grid + 0.5, before), self("Add", grid + 0.5, after))
        return self("Mul", corners, strides / 1.0), self("Sigmoid", self.joined(CLASSES, kernel=kernel, bias=-2))

    def in_form(self, corners: str, form: str) -> Any:
        low, high = self.fields(corners, 0, 2, 4)
        size = self("Sub", high, low)
        if form == "yx":
            return self("Gather", corners, [1, 0, 3, 2], axis=-1)
        if form == "fractions":
            return self("Div", corners, float(SIDE))
        if form == "centres":
            return self.side_by_side(self("Mul", self("Add", low, high), 0.5), size)
        return self.side_by_side(low, size) if form == "top-left" else corners

    def suppressed(self, form: str = "corners") -> dict[str, str]:
        """Columns of n rows."""
        corners, scores = self.corners_and_scores()
        by_class = self("Transpose", scores, perm=[0, 2, 1])
        kept = self("NonMaxSuppression", corners, by_class, [8], [0.5], [0.3])
        image, label, _ = self.each("Cast", self.fields(kept, 0, 1, 2, 3), to=TensorProto.FLOAT)
        boxes = self("GatherND", self.in_form(corners, form), self("Gather", kept, [0, 2], axis=1))
        score = self("Reshape", self("GatherND", by_class, kept), [-1, 1])
        return {"image": image, "class": label, "box": boxes, "score": score}

    def linear(self, x: str, outputs: int, bias: float = 0) -> Any:
        return self(
            "Add", self("MatMul", x, self.random.normal(0, 0.4, (FEATURES, outputs))), np.full(outputs, bias / 1)
        )

    def queries(self, classes: int, bias: float) -> tuple[str, str]:
        """Logits, and centres with sizes as fractions."""
        tokens = self.by_cell(self.maps[-1:], FEATURES)[0]
        likeness = self(
            "MatMul", self.random.normal(0, 3, (QUERIES, FEATURES)), self("Transpose", tokens, perm=[0, 2, 1])
        )
        states = self("MatMul", self("Softmax", likeness, axis=-1), tokens)
        return self.linear(states, classes, bias), self("Sigmoid", self.linear(self("Relu", states), 4))

    def side_input(self, name: str, element: int) -> str:
        self.side_inputs.append(helper.make_tensor_value_info(name, element, ["n", 2]))
        return name

    def write(self, path: Path, outputs: list[str], **metadata: str) -> Path:
        names = [f"out{index}" for index in range(len(outputs))]
        self.nodes += [helper.make_node("Identity", [a], [b]) for a, b in zip(outputs, names, strict=True)]
        model = onnx.load(self.save(path, [1, 3, SIDE, SIDE], names, **metadata))
        model.graph.input.extend(self.side_inputs)
        onnx.save(onnx.shape_inference.infer_shapes(model), path)
        return path


@dataclass(frozen=True)
class Family:
    build: Callable[[Detector], Any]
    decode: Callable[[Any], Any]
    expects: read.Input = read.FRACTIONS
    levels: int = 3
    is_banded: bool = True
    warning: str = ""

    def write(self, path: Path, **metadata: str) -> Path:
        graph = Detector(self.expects, self.levels)
        return graph.write(path, list(self.build(graph)), **metadata)


def rockchip_v8(graph: Detector) -> list[str]:
    scores = graph.each("Sigmoid", graph.layer(CLASSES, bias=-2))
    sums = graph.each("Clip", graph.each("ReduceSum", scores, [1]), 0.0, 1.0)
    return [each for level in zip(graph.layer(64), scores, sums, strict=True) for each in level]


def joined_maps(graph: Detector, *layers: list[str]) -> list[str]:
    return [graph("Concat", *level, axis=1) for level in zip(*layers, strict=True)]


def raw_yolox(graph: Detector) -> list[str]:
    return joined_maps(graph, graph.layer(4), *(graph.each("Sigmoid", graph.layer(n)) for n in (1, CLASSES)))


def landmarks(graph: Detector, decodes: bool) -> list[str]:
    own, points, classes = graph.fields(graph.by_anchor(15), 0, 5, 13, 15)
    own, classes = graph.each("Sigmoid", [own, classes])
    if decodes:
        grid, strides, sizes = (each / 1.0 for each in read.anchored_cells(SIDE, read.FACE_ANCHORS))
        centre, size, objectness = graph.fields(own, 0, 2, 4, 5)
        centre = graph("Mul", graph("Add", graph("Mul", centre, 2.0), grid - 0.5), strides)
        own = graph.side_by_side(centre, graph("Mul", graph("Mul", size, size), 4 * sizes), objectness)
        points = graph("Add", graph("Mul", points, np.tile(sizes, 4)), np.tile(grid * strides, 4))
    return [graph.side_by_side(own, points, classes)]


def decoded_landmarks(outputs: Any) -> Any:
    table = outputs[0][0]
    return read.corners(table[:, :2], table[:, 2:4]), table[:, 4:5] * table[:, 13:], table[:, 5:13].reshape(-1, 4, 2)


def deepstream(graph: Detector) -> list[str]:
    table = graph("Transpose", graph.side_by_side(*graph.corners_and_scores(16)), perm=[0, 2, 1])
    boxes, scores = graph.fields(graph("Transpose", table, perm=[0, 2, 1]), 0, 4, 99)
    label = graph("Cast", graph("ArgMax", scores, axis=2), to=TensorProto.FLOAT)
    return [graph.side_by_side(boxes, graph("ReduceMax", scores, axes=[2]), label)]


def ranking_model(path: Path, ranks_pairs: bool) -> Path:
    """End to end, as Ultralytics exports it without and with `agnostic_nms`."""
    graph = Detector(read.FRACTIONS)
    table = graph("Transpose", graph.side_by_side(*graph.corners_and_scores(3)), perm=[0, 2, 1])
    boxes, scores = graph.fields(graph("Transpose", table, perm=[0, 2, 1]), 0, 4, 99)
    ranked = graph("Reshape", scores if ranks_pairs else graph("ReduceMax", scores, axes=[2]), [-1])
    top, places = graph("TopK", ranked, [200], outputs=2)
    if ranks_pairs:
        places, labels = graph("Div", places, CLASSES), graph("Mod", places, CLASSES)
    else:
        labels = graph("Gather", graph("ArgMax", scores, axis=2), places, axis=1)
    columns = graph.each("Reshape", [top, graph("Cast", labels, to=TensorProto.FLOAT)], [1, -1, 1])
    return graph.write(path, [graph.side_by_side(graph("Gather", boxes, places, axis=1), *columns)])


def nanodet(graph: Detector, is_plus: bool) -> list[str]:
    parts = [graph("Split", each, [CLASSES, 32], axis=1, outputs=2) for each in graph.layer(CLASSES + 32)]
    scores, bins = graph.each("Sigmoid", [part[0] for part in parts]), [part[1] for part in parts]
    if is_plus:
        return [graph("Concat", *graph.by_cell(joined_maps(graph, scores, bins), CLASSES + 32), axis=1)]
    return graph.by_cell(scores, CLASSES) + graph.by_cell(bins, 32)


def picodet(graph: Detector) -> list[str]:
    both = zip(*(graph.each("Sigmoid", graph.layer(n)) for n in (CLASSES, 1)), strict=True)
    scores = [graph("Sqrt", graph("Add", graph("Mul", *pair), 1e-9)) for pair in both]
    return graph.by_cell(scores, CLASSES) + graph.by_cell(graph.layer(32), 32)


def face_outputs(graph: Detector, anchors: int, scores: int, fields: tuple[int, ...]) -> list[str]:
    outputs = [one for _ in range(scores) for one in graph.each("Sigmoid", graph.by_cell(graph.layer(anchors, 3), 1))]
    return outputs + [one for n in fields for one in graph.by_cell(graph.layer(anchors * n, 3, bias=1.5), n)]


def ssd(graph: Detector) -> list[str]:
    grid, strides = read.cells(SIDE, repeats=2)
    shift, growth = graph.fields(graph.joined(8, 4, kernel=3), 0, 2, 4)
    centre = graph("Add", graph("Mul", shift, 0.3 * strides / SIDE), (grid + 0.5) * strides / SIDE)
    half = graph("Mul", graph("Exp", graph("Mul", growth, 0.2)), 1.5 * strides / SIDE)
    scores = graph("Softmax", graph.joined(2 * (CLASSES + 1), CLASSES + 1, kernel=3), axis=-1)
    return [scores, graph.side_by_side(graph("Sub", centre, half), graph("Add", centre, half))]


def nas_batch(graph: Detector) -> list[str]:
    """A count, and tables that are padded with -1."""
    columns = graph.suppressed()
    table = graph.side_by_side(columns["box"], columns["score"], columns["class"])
    count = graph.part(graph("Shape", table), 0, 1, 0)
    pads = graph("Concat", [0, 0], graph("Sub", [30], count), [0], axis=0)
    boxes, scores, classes = graph.fields(graph("Reshape", graph("Pad", table, pads, -1.0), [1, 30, 6]), 0, 4, 5, 6)
    scores, classes = graph.each("Reshape", [scores, classes], [1, 30])
    return [graph("Reshape", count, [1, 1]), boxes, scores, graph("Cast", classes, to=TensorProto.INT64)]


def paddle(graph: Detector) -> list[str]:
    columns = graph.suppressed()
    scale = graph("Tile", graph.side_input("scale_factor", TensorProto.FLOAT), [1, 2])
    table = graph.side_by_side(columns["class"], columns["score"], graph("Div", columns["box"], scale))
    return [table, graph("Cast", graph.part(graph("Shape", table), 0, 1, 0), to=TensorProto.INT32)]


def rt_detr(graph: Detector) -> list[str]:
    logits, boxes = graph.queries(4, -1)
    centre, size = graph.fields(boxes, 0, 2, 4)
    half = graph("Mul", size, 0.5)
    sizes = graph("Tile", graph.side_input("orig_target_sizes", TensorProto.INT64), [1, 2])
    corners = graph.side_by_side(graph("Sub", centre, half), graph("Add", centre, half))
    corners = graph("Mul", corners, graph("Cast", graph("Unsqueeze", sizes, [1]), to=TensorProto.FLOAT))
    scores, pairs = graph("TopK", graph("Flatten", graph("Sigmoid", logits)), [QUERIES], outputs=2)
    chosen = graph("Tile", graph("Unsqueeze", graph("Div", pairs, 4), [2]), [1, 1, 4])
    return [graph("Mod", pairs, 4), graph("GatherElements", corners, chosen, axis=1), scores]


def rf_detr(graph: Detector) -> list[str]:
    """Its boxes are refined with no sigmoid."""
    logits, _ = graph.queries(CLASSES + 1, -2.5)
    shift, growth = graph.fields(
        graph.linear(graph.part(graph.by_cell(graph.maps, FEATURES)[0], 0, QUERIES), 4), 0, 2, 4
    )
    centres = graph("Add", graph("Mul", shift, 0.05), graph.random.uniform(0.2, 0.8, (QUERIES, 2)))
    return [graph.side_by_side(centres, graph("Mul", graph("Exp", graph("Mul", growth, 0.3)), 0.2)), logits]


def ultralytics_detr(graph: Detector) -> list[str]:
    logits, boxes = graph.queries(CLASSES, -1)
    return [graph.side_by_side(boxes, graph("Sigmoid", logits))]


def query_boxes(table: Any) -> Any:
    return read.corners(table[0, :, :2], table[0, :, 2:4]) * SIDE


def after_suppression(order: tuple[str, ...], form: str) -> Family:
    def build(graph: Detector) -> list[str]:
        columns = graph.suppressed(form)
        return [graph.side_by_side(*(columns[name] for name in order))]

    def decode(outputs: Any) -> Any:
        edges = np.cumsum([4 if name == "box" else 1 for name in order])
        columns = dict(zip(order, np.split(outputs[0], edges[:-1], 1), strict=True))
        first, second = columns["box"][:, :2], columns["box"][:, 2:]
        boxes = {
            "centres": read.corners(first, second),
            "top-left": np.hstack((first, first + second)),
            "yx": columns["box"][:, [1, 0, 3, 2]],
            "fractions": columns["box"] * SIDE,
        }
        return read.named(boxes.get(form, columns["box"]), columns["score"], columns["class"])

    return Family(build, decode, is_banded=False)


def split_distances(table: Any, bins: int) -> Any:
    return read.distances(table[:, :bins], read.sigmoid(table[:, bins:]), SIDE)


ANCHORS = "does not hold its anchors"
V5_FIELDS = 5 + CLASSES

FAMILIES = {
    "v5 maps": Family(
        lambda g: g.layer(3 * V5_FIELDS),
        lambda o: read.yolov5(read.sigmoid(read.rows_of_maps(o, 3)), SIDE),
        warning=ANCHORS,
    ),
    "v5 squashed maps, channels last, coarsest first": Family(
        lambda g: g.each("Transpose", g.each("Sigmoid", g.layer(3 * V5_FIELDS)), perm=[0, 2, 3, 1])[::-1],
        lambda o: read.yolov5(read.rows_of_maps([each.transpose(0, 3, 1, 2) for each in o[::-1]], 3), SIDE),
        warning=ANCHORS,
    ),
    "v5-Lite": Family(
        lambda g: [g("Sigmoid", g.by_anchor(V5_FIELDS))], lambda o: read.yolov5(o[0][0], SIDE), warning=ANCHORS
    ),
    "v8 maps": Family(
        lambda g: joined_maps(g, g.layer(64), g.layer(CLASSES, bias=-2)),
        lambda o: split_distances(read.rows_of_maps(o), 64),
    ),
    "26 maps, with as many classes as v8 has bins": Family(
        lambda g: joined_maps(g, g.layer(4, bias=3), g.layer(64, bias=-4)),
        lambda o: split_distances(read.rows_of_maps(o), 4),
    ),
    "v8 for Rockchip": Family(
        rockchip_v8, lambda o: read.distances(read.rows_of_maps(o[::3]), read.rows_of_maps(o[1::3]), SIDE)
    ),
    "YOLOX maps": Family(raw_yolox, lambda o: read.yolox(read.rows_of_maps(o), SIDE), read.BGR_SAMPLES),
    "landmarks": Family(lambda g: landmarks(g, True), decoded_landmarks),
    "undecoded landmarks": Family(
        lambda g: landmarks(g, False), lambda o: read.yolov5_face(o[0][0], SIDE, 4), warning=ANCHORS
    ),
    "YOLO-NAS": Family(lambda g: g.corners_and_scores(), lambda o: (o[0][0], o[1][0], None)),
    "boxes and scores from 3 x 3 layers": Family(
        lambda g: g.corners_and_scores(kernel=3)[::-1], lambda o: (o[1][0], o[0][0], None), is_banded=False
    ),
    "DeepStream": Family(deepstream, lambda o: read.named(o[0][..., :4], o[0][..., 4], o[0][..., 5])),
    "NanoDet": Family(lambda g: nanodet(g, False), lambda o: read.nanodet(o, SIDE), read.NANODET),
    "NanoDet-Plus": Family(
        lambda g: nanodet(g, True),
        lambda o: read.distances(o[0][0, :, CLASSES:], o[0][0, :, :CLASSES], SIDE, (8, 16, 32, 64), 0),
        read.NANODET,
        levels=4,
    ),
    "PicoDet": Family(picodet, lambda o: read.nanodet(o, SIDE), read.IMAGENET, levels=4),
    "YuNet": Family(lambda g: face_outputs(g, 1, 2, (4, 10)), lambda o: read.yunet(o, SIDE), read.BGR_SAMPLES),
    "SCRFD": Family(lambda g: face_outputs(g, 2, 1, (4, 10)), lambda o: read.scrfd(o, SIDE), read.SCRFD),
    "SCRFD without landmarks": Family(lambda g: face_outputs(g, 2, 1, (4,)), lambda o: read.scrfd(o, SIDE), read.SCRFD),
    "RetinaFace": Family(
        lambda g: [g.joined(8, 4), g("Softmax", g.joined(4, 2), axis=-1), g.joined(20, 10)],
        lambda o: read.retinaface(o, SIDE),
        read.CAFFE,
    ),
    "SSD": Family(
        ssd,
        lambda o: (o[1][0] * SIDE, o[0][0, :, 1:], None),
        read.Input(127.5, 127.5),
        is_banded=False,
        warning="--mean 127.5 --std 127.5",
    ),
    "YOLO-NAS, flat": after_suppression(("image", "box", "score", "class"), "corners"),
    "YOLO-NAS, padded": Family(
        nas_batch, lambda o: read.named(*(each[0, : o[0].item()] for each in o[1:])), is_banded=False
    ),
    "class first": after_suppression(("image", "class", "score", "box"), "yx"),
    "suppressed centres": after_suppression(("box", "class", "score"), "centres"),
    "suppressed fractions": after_suppression(("score", "box", "class"), "fractions"),
    "suppressed sizes": after_suppression(("box", "score", "class"), "top-left"),
    "Paddle": Family(
        paddle,
        lambda o: read.named(o[0][:, 2:], o[0][:, 1], o[0][:, 0]),
        read.IMAGENET,
        is_banded=False,
        warning="PaddleDetection",
    ),
    "RT-DETR": Family(rt_detr, lambda o: read.named(o[1], o[2], o[0]), is_banded=False),
    "RT-DETR's logits": Family(
        lambda g: g.queries(CLASSES, -2.5), lambda o: (query_boxes(o[1]), read.sigmoid(o[0][0]), None), is_banded=False
    ),
    "RT-DETR from Ultralytics": Family(
        ultralytics_detr, lambda o: (query_boxes(o[0]), o[0][0, :, 4:], None), is_banded=False
    ),
    "RF-DETR": Family(rf_detr, lambda o: (query_boxes(o[0]), read.sigmoid(o[1][0]), None), is_banded=False),
    "DETR": Family(
        lambda g: g.queries(CLASSES + 1, 0),
        lambda o: (query_boxes(o[1]), read.softmax(o[0][0])[:, :-1], None),
        is_banded=False,
    ),
}
