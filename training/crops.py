"""The reader's input, made from a picture and a plate's corners as src/vision/straighten.cpp makes it."""

from random import Random

import cv2
import numpy as np

from training.paint import Array, corners

CROP_WIDTH, CROP_HEIGHT = 128, 48
# What is added to each side of a plate, as fractions of its width and height.
CROP_MARGIN = (0.05, 0.08)
LEAST_CONTRAST = 16
UNIT_SQUARE = corners((0, 0, 1, 1))


def stretch_levels(crop: Array) -> Array:
    """Brings the darkest and lightest twentieths of the crop's middle to 32 and 224."""
    middle = crop[CROP_HEIGHT // 4 : -CROP_HEIGHT // 4, CROP_WIDTH // 8 : -CROP_WIDTH // 8]
    below = cv2.calcHist([cv2.cvtColor(middle, cv2.COLOR_RGB2GRAY)], [0], None, [256], (0, 256)).ravel().cumsum()
    low, high = below.searchsorted((below[-1] / 20, below[-1] * 19 / 20)).tolist()
    gain = 192 / max(high - low, LEAST_CONTRAST)
    return cv2.addWeighted(crop, gain, crop, 0, 128 - gain * (low + high) / 2)


def straighten(image: Array, outline: Array) -> Array:
    x, y = (
        extent * margin / (1 + 2 * margin)
        for extent, margin in zip((CROP_WIDTH, CROP_HEIGHT), CROP_MARGIN, strict=True)
    )
    place = corners((x, y, CROP_WIDTH - x, CROP_HEIGHT - y))
    warp = cv2.getPerspectiveTransform(outline.astype(np.float32) - 0.5, place - 0.5)
    return stretch_levels(cv2.warpPerspective(image, warp, (CROP_WIDTH, CROP_HEIGHT)))


def moved(outline: Array, shifts: Array) -> Array:
    """Each corner goes by so many of the outline's widths and heights."""
    across, down = outline[1] + outline[2] - outline[0] - outline[3], outline[2] + outline[3] - outline[0] - outline[1]
    result: Array = outline + shifts @ np.array([across, down]) / 2
    return result


def shifts_between(given: Array, true: Array) -> Array:
    """How far the true corners are from the given ones, in the plane in which those make a unit square."""
    to_square = cv2.getPerspectiveTransform(given.astype(np.float32), UNIT_SQUARE)
    shifts: Array = cv2.perspectiveTransform(true[None].astype(np.float32), to_square)[0] - UNIT_SQUARE
    return shifts


def misplace(dice: Random, outline: Array) -> Array:
    """The corners as a good detector might give them, or one that gives only a box."""
    across = outline[1] - outline[0]
    if dice.random() < 0.15 and abs(across[1]) < 0.11 * across[0]:
        outline = corners((*outline.min(0), *outline.max(0)))
    error = dice.choice((0.4, 0.7, 1, 1.2))
    # Inwards, a side stops short of the characters: a label must not name one that cannot be seen.
    left, right = (max(-0.055, dice.gauss(0, 0.028 * error)) for _ in range(2))
    top, bottom = (max(-0.14, dice.gauss(0, 0.06 * error)) for _ in range(2))
    slips = [(dice.gauss(0, 0.01 * error), dice.gauss(0, 0.035 * error)) for _ in range(4)]
    return moved(outline, corners((-left, -top, right, bottom)) + slips)


def misplace_badly(dice: Random, outline: Array) -> Array:
    """As if it had found only a part of the plate, or its recess, or had mistaken its roll."""
    left, right = (min(0.35, max(-0.28, dice.gauss(0, dice.choice((0.06, 0.17))))) for _ in range(2))
    top, bottom = (min(0.6, max(-0.22, dice.gauss(0.04, dice.choice((0.1, 0.22))))) for _ in range(2))
    roll, lean = dice.gauss(0, 0.13), dice.gauss(0, 0.025)
    turn = np.array([(lean, -roll), (lean, roll), (-lean, roll), (-lean, -roll)])
    slips = [(dice.gauss(0, 0.015), dice.gauss(0, 0.045)) for _ in range(4)]
    return moved(outline, corners((-left, -top, right, bottom)) + turn + slips)
