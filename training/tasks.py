"""What each network learns from: its examples as tensors, and its loss."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.networks import ALPHABET, BLANK, STRIDES, Detector, Reader
from training.paint import Array
from training.plate import MOST_CHARACTERS
from training.scenes import MOST_PLATES, draw_crop, draw_scene

# The widths of the plates that each level answers for, in pixels.
LEVEL_WIDTHS = ((1, 100), (70, 220), (160, 10_000))


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch: int
    # Drawing is slower than learning, so a step adds this many examples to a pool and takes its batch from there.
    fresh: int
    pool: int
    window: tuple[int, int] = (0, 0)  # The width and height of the part of a scene that a step looks at.


def scene_example(dice: Random) -> tuple[Array, Array]:
    image, boxes = draw_scene(dice)
    return image, np.array(boxes + [(0, 0, 0, 0)] * (MOST_PLATES - len(boxes)), np.float32)


def crop_example(dice: Random) -> tuple[Array, Array]:
    image, text = draw_crop(dice)
    return image, np.array([ALPHABET.index(each) for each in text.ljust(MOST_CHARACTERS, "_")])


def vary(images: Tensor) -> Tensor:
    """From bytes to the network's input, with a new exposure and colour balance each time an example is used."""

    def uniform(low: float, high: float, channels: int = 1) -> Tensor:
        return torch.empty(len(images), channels, 1, 1, device=images.device).uniform_(low, high)

    x = images.permute(0, 3, 1, 2) / 255
    x = torch.lerp(x.mean(1, keepdim=True), x, uniform(-0.2, 1.4).clamp(min=0))
    gain = uniform(-0.6, 0.35).exp() * uniform(0.87, 1.13, 3)
    return torch.addcmul(uniform(-0.06, 0.1), x, gain).clamp_(0, 1).pow_(uniform(-0.35, 0.35).exp())


def cells_of(levels: list[tuple[Tensor, Tensor]]) -> Tensor:
    """For each cell: its centre's x and y, its stride, and the least and greatest width that it answers for."""
    cells = []
    for (sides, _), stride, widths in zip(levels, STRIDES, LEVEL_WIDTHS, strict=True):
        ys, xs = (torch.arange(extent, device=sides.device) + 0.5 for extent in sides.shape[2:])
        y, x = torch.meshgrid(ys * stride, xs * stride, indexing="ij")
        cells.append(torch.stack([x, y, *(torch.full_like(x, value) for value in (stride, *widths))], -1).flatten(0, 1))
    return torch.cat(cells)


def assign(cells: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Whether each cell is near the middle of a plate of its size, and its distances to that plate's sides."""
    centres, stride = cells[:, :2], cells[:, 2:3]
    low, high = boxes[:, :, None, :2], boxes[:, :, None, 2:]
    size = high - low
    reach = torch.maximum(torch.minimum(size * 0.3, stride * 1.5), stride * 0.55)
    is_near = (((low + high) / 2 - centres).abs() <= reach).all(-1)
    is_positive, which = (is_near & (size[..., 0] >= cells[:, 3]) & (size[..., 0] <= cells[:, 4])).float().max(1)
    chosen = boxes.gather(1, which[..., None].expand(-1, -1, 4))
    return is_positive, torch.cat([centres - chosen[..., :2], chosen[..., 2:] - centres], -1) / stride


def overlap_of(a: Tensor, b: Tensor) -> Tensor:
    def area(sides: Tensor) -> Tensor:
        width, height = (sides[..., :2] + sides[..., 2:]).clamp(min=0).unbind(-1)
        return width * height

    shared = area(torch.minimum(a, b))
    return shared / (area(a) + area(b) - shared + 1e-6)


def cut_windows(images: Tensor, boxes: Tensor, window: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """A random part of each scene, most often around its largest plate."""
    device, count = images.device, len(images)
    size = torch.tensor(window).to(device, non_blocking=True)
    spare = torch.tensor([images.shape[2], images.shape[1]]).to(device, non_blocking=True) - size
    low, high = boxes[:, 0, :2], boxes[:, 0, 2:]
    near_plate = (low + high - size) / 2 + (torch.rand_like(low) - 0.5) * (size - (high - low) * 0.9).clamp(min=16)
    is_aimed = (high[:, :1] > 0) & (torch.rand(count, 1, device=device) < 0.8)
    corner = torch.minimum(torch.where(is_aimed, near_plate, torch.rand_like(low) * spare).clamp(min=0), spare).long()
    views = images.unfold(1, window[1], 1).unfold(2, window[0], 1).permute(0, 1, 2, 4, 5, 3)
    windows = views[torch.arange(count, device=device), corner[:, 1], corner[:, 0]]
    return windows.contiguous(), boxes - corner.repeat(1, 2)[:, None]


def detector_loss(network: nn.Module, images: Tensor, boxes: Tensor, recipe: Recipe) -> Tensor:
    window, boxes = cut_windows(images, boxes, recipe.window)
    levels = network(vary(window))
    sides = torch.cat([each.flatten(2) for each, _ in levels], 2).transpose(1, 2)
    logits = torch.cat([each.flatten(1) for _, each in levels], 1)
    is_positive, wanted = assign(cells_of(levels), boxes)
    overlap = overlap_of(sides, wanted)
    box_loss = (2 * (1 - overlap) + 0.25 * (sides - wanted).abs().mean(-1)) * is_positive
    # Scores learn the overlap, so that suppression keeps the best box of a plate.
    targets = is_positive * (0.3 + 0.7 * overlap.detach())
    score_loss = functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
    return (box_loss.sum() + score_loss) / is_positive.sum().clamp(min=1)


def reader_loss(network: nn.Module, images: Tensor, symbols: Tensor, _recipe: Recipe) -> Tensor:
    scores = network(vary(images)).float().log_softmax(-1).transpose(0, 1)
    columns = torch.full((len(images),), len(scores))
    lengths = (symbols != BLANK).sum(1).cpu()
    return functional.ctc_loss(scores, symbols, columns, lengths, BLANK, reduction="sum") / len(images)


@dataclass(frozen=True)
class Task:
    network: Callable[[], nn.Module]
    example: Callable[[Random], tuple[Array, Array]]
    loss: Callable[[nn.Module, Tensor, Tensor, Recipe], Tensor]
    share_of_cores: float
    on_gpu: Recipe
    on_cpu: Recipe


TASKS = {
    "detector": Task(
        Detector,
        scene_example,
        detector_loss,
        share_of_cores=0.57,
        on_gpu=Recipe(steps=7000, batch=48, fresh=12, pool=40_000, window=(512, 320)),
        on_cpu=Recipe(steps=8000, batch=12, fresh=2, pool=4000, window=(320, 192)),
    ),
    "reader": Task(
        Reader,
        crop_example,
        reader_loss,
        share_of_cores=0.32,
        on_gpu=Recipe(steps=10_000, batch=256, fresh=32, pool=400_000),
        on_cpu=Recipe(steps=4000, batch=32, fresh=12, pool=50_000),
    ),
}
