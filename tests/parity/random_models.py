"""Small models with seeded weights that 16 bits cannot hold, so that their answers show the precision."""

from pathlib import Path
from typing import Any

import numpy as np
from odd_models import save
from onnx import helper
from PIL import Image

SIDE = 64
CELLS = 8
INPUT = {"images": [1, 3, SIDE, SIDE]}


def backbone(channels: int = 16) -> tuple[list[Any], dict[str, Any]]:
    """The nodes and weights from `images` to `logits`, which has one for each cell."""
    random = np.random.default_rng(1)
    shapes = {"first": (channels, 3, 8, 8), "second": (channels, channels, 3, 3), "last": (1, channels, 1, 1)}
    weights = {name: random.normal(0, 1.5 / np.prod(shape[1:]) ** 0.5, shape) for name, shape in shapes.items()}
    nodes = [
        helper.make_node("Conv", ["images", "first"], ["sums"], strides=[SIDE // CELLS] * 2),
        helper.make_node("Conv", ["sums", "second"], ["mixed"], pads=[1] * 4),
        helper.make_node("Tanh", ["mixed"], ["features"]),
        helper.make_node("Conv", ["features", "last"], ["logits"]),
    ]
    return nodes, {name: values.astype(np.float32) for name, values in weights.items()}


def save_random_detector(path: Path, shift: float = 0, channels: int = 16) -> Path:
    """In YOLOv8's layout, with one class. Each cell is a box that touches no other. `shift` is added to the logits."""
    nodes, constants = backbone(channels)
    nodes += [
        helper.make_node("Reshape", ["logits", "shape"], ["fine"]),
        helper.make_node("Concat", ["fine", "coarse"], ["all"], axis=2),
        helper.make_node("Add", ["all", "shift"], ["shifted"]),
        helper.make_node("Sigmoid", ["shifted"], ["scores"]),
        helper.make_node("Concat", ["boxes", "scores"], ["output0"], axis=1),
    ]
    boxes = [[8 * x + 4, 8 * y + 4, 6, 6] for y in range(CELLS) for x in range(CELLS)] + [[60, 60, 6, 6]] * 20
    constants |= {
        "shape": np.array([1, 1, CELLS**2], np.int64),
        "coarse": np.full((1, 1, 20), -30, np.float32),
        "shift": np.array(shift, np.float32),
        "boxes": np.array(boxes, np.float32).T[np.newaxis],
    }
    return save(path, nodes, INPUT | {"output0": [1, 5, len(boxes)]}, constants, {"names": "{0: 'thing'}"})


def save_random_classifier(path: Path) -> Path:
    """It has a class for each cell, scored apart from the others."""
    nodes, constants = backbone()
    nodes += [
        helper.make_node("Flatten", ["logits"], ["flat"]),
        helper.make_node("MatMul", ["flat", "classes"], ["chosen"]),
        helper.make_node("Sigmoid", ["chosen"], ["scores"]),
    ]
    constants["classes"] = np.eye(CELLS**2, dtype=np.float32)
    return save(path, nodes, INPUT | {"scores": [1, CELLS**2]}, constants, {})


def save_noise(path: Path, seed: int = 2) -> Path:
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (SIDE, SIDE, 3), np.uint8)).save(path)
    return path
