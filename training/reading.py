"""What the reader learns from: its batches and its loss."""

from dataclasses import dataclass
from random import Random

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.crops import UNIT_SQUARE, misplace, misplace_badly, shifts_between, straighten
from training.networks import ALPHABET, BLANK
from training.paint import Array
from training.scenes import Picture

HOPELESS = 5  # The loss from which a plate counts for less than half.
ASTRAY = 0.25  # The share of crops whose corners are far out.
SHIFT_WEIGHTS = (24, 10)  # Across and down. A plate is wider than it is high.
NO_TEXT = ("", "")


@dataclass
class View:
    crop: Array
    rows: tuple[str, str]
    shifts: Array
    shows_text: bool  # All of it.


def as_input(images: list[Array]) -> Tensor:
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255


def recolour(dice: Random, image: Array) -> Array:
    """A new saturation and colour balance each time a picture is used."""
    saturation = max(0, dice.uniform(-0.2, 1.4))
    balance = np.array([[dice.uniform(0.88, 1.12)] for _ in range(3)])
    return cv2.transform(image, balance * (saturation * np.eye(3) + (1 - saturation) / 3))


def vary_view(dice: Random, picture: Picture, is_astray: bool = False) -> View:
    image, outline, rows = picture.image, picture.corners[0], picture.rows[0]
    if dice.random() < 0.015:
        # The picture ends within the registration, and a part of one must not pass for the whole.
        image, outline, rows = image.copy(), outline.copy(), NO_TEXT
        edge = round(outline[0, 0] + (outline[1, 0] - outline[0, 0]) * dice.uniform(0.3, 0.7))
        if dice.random() < 0.5:
            image[:, edge:], outline[1:3, 0] = 0, edge
        else:
            image[:, : max(0, edge)], outline[::3, 0] = 0, edge
    given = (misplace_badly if is_astray else misplace)(dice, outline)
    shifts = shifts_between(given, outline).clip(-0.8, 0.8) * (rows != NO_TEXT)
    outwards = shifts * (2 * UNIT_SQUARE - 1)
    shows_text = not is_astray or bool((outwards.max(0) < (0.075, 0.22)).all())
    return View(recolour(dice, straighten(image, given)), rows, shifts, shows_text)


def surprise(logits: Tensor, texts: list[str]) -> Tensor:
    """For each [column, symbol] of `logits`, minus the logarithm of the probability that it spells its text."""
    symbols = torch.tensor([ALPHABET.index(each) for each in "".join(texts)], dtype=torch.long)
    columns, lengths = [logits.shape[1]] * len(texts), [len(text) for text in texts]
    scores = logits.log_softmax(-1).transpose(0, 1)
    return functional.ctc_loss(scores, symbols, columns, lengths, BLANK, reduction="none", zero_infinity=True)


def text_loss(surprises: Tensor, views: list[View]) -> Tensor:
    # One drawn plate in ten is past reading, and in a plain mean those would drown what the others teach.
    return (HOPELESS * (surprises / HOPELESS).log1p() * torch.tensor([each.shows_text for each in views])).mean()


def shift_loss(shifts: Tensor, views: list[View]) -> Tensor:
    wanted = torch.from_numpy(np.stack([each.shifts for each in views]))
    return ((shifts - wanted).abs() * torch.tensor(SHIFT_WEIGHTS)).mean()


def reader_loss(network: nn.Module, dice: Random, pictures: list[Picture]) -> Tensor:
    views = [vary_view(dice, each, is_astray=dice.random() < ASTRAY) for each in pictures]
    logits, shifts = network(as_input([each.crop for each in views]))
    losses = surprise(logits.flatten(0, 1), [row for each in views for row in each.rows]).view(len(views), -1).sum(1)
    return text_loss(losses, views) + shift_loss(shifts, views)
