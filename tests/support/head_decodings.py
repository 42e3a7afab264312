"""How each family of detectors reads its outputs and prepares its input, in NumPy, as its own documentation says.

A decoding takes ONNX Runtime's outputs and the input's side. It gives corners in pixels, a score for each class, and
key points if there are any.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

STRIDES = (8, 16, 32)
YOLOV5_ANCHORS = np.reshape([10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326], (3, 3, 2))
FACE_ANCHORS = np.reshape([4, 5, 8, 10, 13, 16, 23, 29, 43, 55, 73, 105, 146, 217, 231, 300, 335, 433], (3, 3, 2))


@dataclass(frozen=True)
class Input:
    mean: Any = 0
    deviation: Any = 255
    is_bgr: bool = False

    def tensor(self, rgb: Any) -> Any:
        pixels = (rgb[..., ::-1] if self.is_bgr else rgb).astype(float)
        return ((pixels - self.mean) / self.deviation).transpose(2, 0, 1)[None].astype(np.float32)


FRACTIONS = Input()
SAMPLES = Input(0, 1)
BGR_SAMPLES = Input(0, 1, is_bgr=True)
IMAGENET = Input((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
NANODET = Input((103.53, 116.28, 123.675), (57.375, 57.12, 58.395), is_bgr=True)
SCRFD = Input(127.5, 128)
CAFFE = Input((104, 117, 123), 1, is_bgr=True)


def run(model: Path, tensor: Any) -> Any:
    """A second input is given what makes the boxes pixels of the first."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model, options)
    others = {"orig_target_sizes": np.array([tensor.shape[:1:-1]]), "scale_factor": np.ones((1, 2), np.float32)}
    return session.run(None, {each.name: others.get(each.name, tensor) for each in session.get_inputs()})


def sigmoid(logits: Any) -> Any:
    return 1 / (1 + np.exp(-logits))


def softmax(logits: Any) -> Any:
    return np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)


def corners(centres: Any, sizes: Any) -> Any:
    return np.hstack((centres - sizes / 2, centres + sizes / 2))


def cells(side: int, strides: Any = STRIDES, repeats: int = 1) -> tuple[Any, Any]:
    """The column and row of each prediction, and its stride."""
    grids = [np.indices((side // each,) * 2)[::-1].reshape(2, -1).T.repeat(repeats, 0) for each in strides]
    return np.vstack(grids), np.vstack([np.full((len(g), 1), s) for g, s in zip(grids, strides, strict=True)])


def anchored_cells(side: int, anchors: Any) -> tuple[Any, Any, Any]:
    """The same by level, anchor, row and column, with the anchors."""
    parts = [(*cells(side, [stride]), each) for stride, own in zip(STRIDES, anchors, strict=True) for each in own]
    sizes = [np.broadcast_to(each, grid.shape) for grid, _, each in parts]
    return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts]), np.vstack(sizes)


def rows(outputs: Any) -> Any:
    return np.vstack([each.reshape(-1, each.shape[-1]) for each in outputs])


def rows_of_maps(maps: Any, anchors: int = 1) -> Any:
    return rows([each.reshape(anchors, -1, each.shape[2] * each.shape[3]).swapaxes(1, 2) for each in maps])


def yolov5(squashed: Any, side: int, anchors: Any = YOLOV5_ANCHORS) -> Any:
    grid, strides, sizes = anchored_cells(side, anchors)
    boxes = corners((2 * squashed[:, :2] - 0.5 + grid) * strides, (2 * squashed[:, 2:4]) ** 2 * sizes)
    return boxes, squashed[:, 4:5] * squashed[:, 5:], None


def yolov5_face(table: Any, side: int, points: int) -> Any:
    grid, strides, sizes = anchored_cells(side, FACE_ANCHORS)
    boxes, scores, _ = yolov5(np.delete(table, np.s_[5 : 5 + 2 * points], 1), side, FACE_ANCHORS)
    return (
        boxes,
        scores,
        table[:, 5 : 5 + 2 * points].reshape(-1, points, 2) * sizes[:, None] + (grid * strides)[:, None],
    )


def distances(bins: Any, scores: Any, side: int, strides: Any = STRIDES, offset: float = 0.5) -> Any:
    grid, steps = cells(side, strides)
    bins = bins.reshape(len(bins), 4, -1)
    reach = bins[..., 0] if bins.shape[2] == 1 else softmax(bins) @ np.arange(bins.shape[2])
    return np.hstack((grid + offset - reach[:, :2], grid + offset + reach[:, 2:])) * steps, scores, None


def yolox(table: Any, side: int) -> Any:
    grid, strides = cells(side)
    return corners((table[:, :2] + grid) * strides, np.exp(table[:, 2:4]) * strides), table[:, 4:5] * table[:, 5:], None


def nanodet(outputs: Any, side: int) -> Any:
    levels = len(outputs) // 2
    return distances(rows(outputs[levels:]), rows(outputs[:levels]), side, (8, 16, 32, 64)[:levels])


def yunet(outputs: Any, side: int) -> Any:
    classes, objectness, boxes, points = (rows(outputs[first : first + 3]) for first in range(0, 12, 3))
    grid, strides = cells(side)
    boxes, scores, _ = yolox(np.hstack((boxes, objectness, classes)), side)
    return boxes, np.sqrt(scores), (points.reshape(-1, 5, 2) + grid[:, None]) * strides[:, None]


def scrfd(outputs: Any, side: int) -> Any:
    grid, strides = cells(side, repeats=2)
    reach = rows(outputs[3:6])
    points = (rows(outputs[6:]).reshape(-1, 5, 2) + grid[:, None]) * strides[:, None] if outputs[6:] else None
    return np.hstack((grid - reach[:, :2], grid + reach[:, 2:])) * strides, rows(outputs[:3]), points


def retinaface(outputs: Any, side: int) -> Any:
    boxes, scores, points = (each[0] for each in outputs)
    grid, strides = cells(side, repeats=2)
    centres, priors = (grid + 0.5) * strides, strides**2 / 4 * np.resize([1, 2], (len(grid), 1))
    points = centres[:, None] + points.reshape(-1, 5, 2) * 0.1 * priors[:, None]
    return corners(centres + boxes[:, :2] * 0.1 * priors, np.exp(boxes[:, 2:] * 0.2) * priors), scores[:, 1:], points


def named(boxes: Any, scores: Any, classes: Any) -> Any:
    """For rows that name their class."""
    table = np.zeros((scores.size, int(classes.max()) + 1))
    table[np.arange(scores.size), classes.ravel().astype(int)] = scores.ravel()
    return boxes.reshape(-1, 4), table, None


def best(decoded: Any, count: int, least_score: float) -> tuple[Any, Any, Any, Any]:
    """Boxes, scores, classes and key points, without suppression."""
    boxes, scores, points = decoded
    order = np.argsort(-scores.max(1), kind="stable")[:count]
    order = order[scores.max(1)[order] > least_score]
    return boxes[order], scores.max(1)[order], scores.argmax(1)[order], None if points is None else points[order]
