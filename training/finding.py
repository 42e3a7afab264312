"""What the detector learns from: windows on scenes, the cells that answer for each plate, and its loss."""

import math
from random import Random

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.networks import CORNERS, SCORE, SIDES, STRIDES
from training.paint import Array, log_uniform
from training.reading import as_input, recolour
from training.scenes import MOST_PLATES, Picture

# The longer sides of the boxes that each level answers for, in pixels.
LEVEL_SIZES = ((1, 84), (60, 190), (140, 10_000))
# Small windows give more plates for the work. Large ones hold the largest plates, and are mostly far from their edges.
SMALL_WINDOW, LARGE_WINDOW = (224, 160), (608, 288)
MOST_ROLL = 38


def look_at(dice: Random, scene: Picture, window: tuple[int, int]) -> tuple[Array, Array]:
    """A turned and scaled part of a scene, most often around a plate, and the corners of MOST_PLATES plates in it."""
    size = np.array(window)
    zoom = log_uniform(dice, 0.75, 1.35)
    middle = np.array(scene.image.shape[1::-1]) / 2
    centre = middle + (middle - size / zoom * 0.42).clip(0) * (dice.uniform(-1, 1), dice.uniform(-1, 1))
    if len(scene.corners) > 0 and dice.random() < 0.8:
        plate = scene.corners[dice.randrange(len(scene.corners))]
        extents = np.ptp(plate, axis=0)
        if window == LARGE_WINDOW and dice.random() < 0.35:
            zoom = min(3.5, window[0] * dice.uniform(0.35, 1) / extents.max())
        zoom = max(22 / extents.max(), min(zoom, window[0] * 0.95 / extents[0], window[1] * 1.1 / extents[1]))
        slack = (size / zoom - extents * 0.9).clip(16)
        reach = slack * (dice.uniform(0, 0.45), dice.uniform(0, 0.35))
        centre = centre.clip(plate.mean(0) - reach, plate.mean(0) + reach)
    roll = math.radians(dice.uniform(-MOST_ROLL, MOST_ROLL) if dice.random() < 0.35 else 0)
    turn = zoom * np.array([[math.cos(roll), -math.sin(roll)], [math.sin(roll), math.cos(roll)]])
    turn[0] *= dice.uniform(0.9, 1.1)
    shift = size / 2 - turn @ centre
    warp = np.column_stack([turn, shift + turn.sum(1) / 2 - 0.5])  # OpenCV counts from the centres of pixels.
    image = cv2.warpAffine(scene.image, warp, window, borderValue=(dice.choice((114, 114, 0)),) * 3)
    tones = (np.linspace(0, 1, 256) ** log_uniform(dice, 0.7, 1.35) * 255 * log_uniform(dice, 0.8, 1.45)).clip(0, 255)
    outlines = np.zeros((MOST_PLATES, 4, 2), np.float32)
    outlines[: len(scene.corners)] = scene.corners @ turn.T + shift
    return recolour(dice, cv2.LUT(image, tones.astype(np.uint8))), outlines


def cells_of(levels: list[Tensor]) -> Tensor:
    """For each cell: its centre's x and y, its stride, and the least and greatest size that it answers for."""
    cells = []
    for level, stride, sizes in zip(levels, STRIDES, LEVEL_SIZES, strict=True):
        ys, xs = (torch.arange(extent) + 0.5 for extent in level.shape[2:])
        y, x = torch.meshgrid(ys * stride, xs * stride, indexing="ij")
        cells.append(torch.stack([x, y, *(torch.full_like(x, value) for value in (stride, *sizes))], -1).flatten(0, 1))
    return torch.cat(cells)


def assign(cells: Tensor, outlines: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The window, the plate and the cell, wherever a cell is near the middle of a plate of its size."""
    centres, stride = cells[:, :2], cells[:, 2:3]
    low, high = outlines.amin(2)[:, :, None], outlines.amax(2)[:, :, None]
    size = high - low
    reach = torch.maximum(torch.minimum(size * 0.3, stride * 1.3), stride * 0.6)
    is_near = (((low + high) / 2 - centres).abs() <= reach).all(-1)
    longer = size.amax(-1)
    window, plate, cell = (is_near & (longer >= cells[:, 3]) & (longer <= cells[:, 4])).nonzero(as_tuple=True)
    return window, plate, cell


def overlap_of(a: Tensor, b: Tensor) -> Tensor:
    def area(sides: Tensor) -> Tensor:
        width, height = (sides[..., :2] + sides[..., 2:]).clamp(min=0).unbind(-1)
        return width * height

    shared = area(torch.minimum(a, b))
    return shared / (area(a) + area(b) - shared + 1e-6)


def detector_loss(network: nn.Module, dice: Random, scenes: list[Picture]) -> Tensor:
    is_large = dice.random() < 0.2
    chosen = dice.sample(scenes, len(scenes) * 2 // 7) if is_large else scenes
    images, plates = zip(
        *(look_at(dice, each, LARGE_WINDOW if is_large else SMALL_WINDOW) for each in chosen), strict=True
    )
    outlines = torch.from_numpy(np.stack(plates))
    levels = network(as_input(list(images)))
    outputs = torch.cat([each.permute(0, 2, 3, 1).flatten(1, 2) for each in levels], 1)
    cells = cells_of(levels)
    window, plate, cell = assign(cells, outlines)

    given = outputs[window, cell]
    corners = (outlines[window, plate] - cells[cell, None, :2]) / cells[cell, 2, None, None]
    sides = torch.cat([-corners.amin(1), corners.amax(1)], 1)
    overlap = overlap_of(given[:, SIDES], sides)
    box_loss = 1.5 * (1 - overlap) + 0.2 * (given[:, SIDES] - sides).abs().mean(1)
    # A corner's error counts against the plate's own size, as it does for the reader.
    size = ((corners[:, 1] - corners[:, 0]).norm(dim=1) * (corners[:, 3] - corners[:, 0]).norm(dim=1)).sqrt()
    slip = (given[:, CORNERS] - corners.flatten(1)).abs().mean(1) / size

    # Scores learn how well a cell has placed its plate, so that suppression keeps the best.
    logits = outputs[..., SCORE].squeeze(-1)
    targets = torch.zeros_like(logits)
    targets[window, cell] = 0.4 + 0.6 * (overlap * (1 - 2 * slip).clamp(min=0)).detach()
    score_loss = functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
    return (box_loss.sum() + 8 * slip.sum() + 1.5 * score_loss) / (4 * len(chosen))
