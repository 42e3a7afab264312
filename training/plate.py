"""Plates of European and American shapes. Registrations are random runs of letters and digits, of no country."""

from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from training.lettering import DIGITS, LETTERS, PLATE_FONTS, any_icon, any_phrase, glyph_field, stamp
from training.paint import Array, Box, Colour, Pen, around, grey, hue, rounded, shade, textured, vivid

MOST_CHARACTERS = 9


@dataclass
class Plate:
    picture: Array  # RGBA
    box: Box  # In metres, around its centre.
    text: str  # Empty for two rows, which the reader learns to leave unread.


def invent_registration(dice: Random, length: int) -> str:
    is_digit = dice.random() < 0.3
    text = ""
    for position in range(length):
        switches = position > 0 and dice.random() < 0.33
        is_digit ^= switches
        if position > 0 and text.count(" ") < 2 and dice.random() < (0.45 if switches else 0.06):
            text += " "
        text += dice.choice(DIGITS if is_digit else LETTERS)
    return text


def choose_colours(dice: Random) -> tuple[Colour, Colour]:
    """Ground and ink."""
    kind = dice.random()
    ink = grey(dice, 0, 75) if dice.random() < 0.85 else hue(dice, dice.uniform(0.6, 1), dice.uniform(60, 160))
    if kind < 0.72:
        return grey(dice, 185, 255), ink
    if kind < 0.84:
        return (dice.uniform(215, 255), dice.uniform(165, 220), dice.uniform(0, 80)), ink
    if kind < 0.9:
        return hue(dice, dice.uniform(0.1, 0.4), dice.uniform(200, 255)), ink
    ground = dice.choice((grey(dice, 0, 45), (20, 50, dice.uniform(110, 180)), hue(dice, 0.9, dice.uniform(60, 150))))
    return ground, grey(dice, 200, 255)


def draw_emblem(pen: Pen, box: Box) -> None:
    dice = pen.dice
    left, top, right, bottom = box
    outline = rounded(box, dice.choice((2, 2, 3, 8)), dice.choice((0, 0, -0.3)))
    colour = vivid(dice) if dice.random() < 0.75 else grey(dice, 60, 220)
    pen.fill(outline, colour, dice.uniform(0, 0.8))
    if dice.random() < 0.4:
        pen.fill(rounded((left + 1, (top + bottom) / 2, right - 1, bottom)), vivid(dice))
    if dice.random() < 0.7:
        inner = around((left + right) / 2, (top + bottom) / 2, (right - left) * 0.6, (bottom - top) * 0.6)
        pen.ink(inner, any_icon(dice), dice.choice((grey(dice, 200, 255), grey(dice, 0, 255))))


def draw_separator(pen: Pen, x: float, y: float, height: float, ink: Colour) -> None:
    dice = pen.dice
    kind = dice.choices(("none", "dash", "dot", "seals", "seals and dash", "arms"), (3, 3, 0.5, 2, 2, 2))[0]
    if "dash" in kind:
        pen.bar(around(x, y, height * dice.uniform(0.2, 0.4), height * dice.uniform(0.08, 0.15)), ink)
    if kind == "dot":
        pen.fill(rounded(around(x, y, height * 0.16, height * 0.16)), ink)
    if "seals" in kind:
        size, spread = height * dice.uniform(0.28, 0.46), height * dice.uniform(0.24, 0.36)
        for side in dice.choice(((-1, 1), (-1, 1), (-1,), (1,))):
            draw_emblem(pen, around(x, y + side * spread, size, size))
    if kind == "arms":
        draw_emblem(pen, around(x, y, height * dice.uniform(0.32, 0.48), height * dice.uniform(0.4, 0.7)))


def draw_band(pen: Pen, box: Box, ink: Colour) -> None:
    """A strip at one end, with an emblem over a country's letters."""
    dice = pen.dice
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    emblem = around(left + width / 2, top + height * 0.32, width * 0.75, height * dice.uniform(0.3, 0.45))
    if dice.random() < 0.65:
        blue = (dice.uniform(0, 50), dice.uniform(40, 120), dice.uniform(130, 220))
        pen.bar(box, blue if dice.random() < 0.9 else vivid(dice))
        pen.ink(emblem, any_icon(dice), (dice.uniform(60, 230), dice.uniform(120, 210), 90))
        ink = grey(dice, 200, 255)
    else:
        draw_emblem(pen, emblem)
    font = dice.choice(PLATE_FONTS)
    code = np.hstack([glyph_field(font, dice.choice(LETTERS)) for _ in range(dice.choice((1, 2, 2, 3)))])
    where = around(left + width / 2, top + height * 0.78, width * 0.85, height * dice.uniform(0.18, 0.28))
    pen.write(where, (code > -1).astype(np.uint8) * 255, ink)


def draw_registration(pen: Pen, room: Box, text: str, ink: Colour) -> None:
    dice = pen.dice
    left, top, right, bottom = room
    coverage, spaces = stamp(dice, text)
    height = bottom - top
    width = min(right - left, height * coverage.shape[1] / coverage.shape[0] * dice.uniform(0.95, 1.5))
    left += (right - left - width) * dice.uniform(0.3, 0.7)
    if dice.random() < 0.3:  # The light or the shadow on an embossed edge.
        dx, dy = dice.uniform(-1, 1), dice.uniform(-1.5, 1.5)
        pen.ink((left + dx, top + dy, left + width + dx, bottom + dy), coverage, grey(dice, 90, 255))
    pen.ink((left, top, left + width, bottom), coverage, ink)
    for space in spaces:
        draw_separator(pen, left + space * width, (top + bottom) / 2, min(height, width / len(text) * 1.7) * 0.9, ink)


def draw_european(pen: Pen, ink: Colour) -> str:
    dice = pen.dice
    height, width = pen.image.shape[:2]
    left, right = dice.uniform(3, 14), width - dice.uniform(3, 14)
    if dice.random() < 0.7:
        band = width * dice.uniform(0.07, 0.105)
        draw_band(pen, (1, 1, band, height - 1), ink)
        left = band + dice.uniform(0, 8)
        if dice.random() < 0.1:
            draw_band(pen, (width - band, 1, width - 1, height - 1), ink)
            right = width - left
    if dice.random() < 0.05:
        draw_separator(pen, left + 11, height / 2, height * 0.7, ink)
        left += 22
    text = invent_registration(dice, dice.choices(range(3, MOST_CHARACTERS + 1), (1, 2, 4, 10, 24, 8, 2))[0])
    half = height * dice.uniform(0.36, 0.46)
    middle = height * dice.uniform(0.47, 0.53)
    draw_registration(pen, (left, middle - half, right, middle + half), text, ink)
    return text


def draw_american(pen: Pen, ground: Colour, ink: Colour) -> str:
    dice = pen.dice
    height, width = pen.image.shape[:2]
    if dice.random() < 0.5:
        tint = hue(dice, dice.uniform(0.1, 0.5), max(ground))
        pen.ink(around(width / 2, height / 2, width * dice.uniform(0.3, 1), height * 0.8), any_icon(dice), tint)
    if dice.random() < 0.3:
        pen.bar((0, 0, width, height * 0.23), vivid(dice))
    pen.write((width * 0.2, height * 0.06, width * 0.8, height * 0.23), any_phrase(dice), shade(vivid(dice), 0.8))
    if dice.random() < 0.7:
        pen.write((width * 0.15, height * 0.84, width * 0.85, height * 0.95), any_phrase(dice), ink)
    for x in (0.1, 0.9):
        if dice.random() < 0.5:
            draw_emblem(pen, around(width * x, height * dice.choice((0.14, 0.14, 0.89)), width * 0.12, height * 0.15))
    text = invent_registration(dice, dice.choices(range(4, 9), (1, 2, 8, 10, 1))[0])
    margin = width * dice.uniform(0.02, 0.08)
    room = (margin, height * dice.uniform(0.24, 0.32), width - margin, height * dice.uniform(0.77, 0.85))
    draw_registration(pen, room, text, ink)
    return text


def draw_two_rows(pen: Pen, ink: Colour) -> str:
    height, width = pen.image.shape[:2]
    for top in (0.07, 0.52):
        text = invent_registration(pen.dice, pen.dice.randint(3, 5))
        draw_registration(pen, (width * 0.07, height * top, width * 0.93, height * (top + 0.41)), text, ink)
    return ""


def invent_plate(dice: Random) -> Plate:
    shape = dice.choices(("european", "american", "two rows"), (70, 27, 3))[0]
    metres = {"european": (dice.choice((0.52, 0.52, 0.52, 0.46, 0.4)), 0.112), "american": (0.305, 0.152)}
    width_m, height_m = metres.get(shape, (dice.uniform(0.24, 0.34), 0.2))
    width, height = int(width_m * 580), int(height_m * 580)
    ground, ink = choose_colours(dice)
    pen = Pen(dice, textured(dice, width, height, ground, dice.uniform(0, 0.2), smooth=True))
    if shape == "european":
        text = draw_european(pen, ink)
    else:
        text = draw_american(pen, ground, ink) if shape == "american" else draw_two_rows(pen, ink)
    if dice.random() < 0.55:
        inset = dice.randint(0, 2)
        cv2.rectangle(pen.image, (inset, inset), (width - 1 - inset, height - 1 - inset), ink, dice.randint(1, 2))
    if dice.random() < 0.35:
        x, y, screw = dice.uniform(0.03, 0.3), dice.choice((0.1, 0.12, 0.5)), grey(dice, 20, 230)
        for side in (x, 1 - x):
            cv2.circle(pen.image, (int(side * width), int(y * height)), dice.randint(2, 4), screw, -1, cv2.LINE_AA)
    dirt = dice.random() ** 3 * 0.45
    dirty = cv2.addWeighted(pen.image, 1 - dirt, textured(dice, width, height, grey(dice, 60, 170), 0.8), dirt, 0)
    lit: Array = cv2.convertScaleAbs(dirty, alpha=dice.choice((1, dice.uniform(0.4, 1.1))))
    if dice.random() < 0.25:  # The shadow of the boot lid.
        lit[: int(height * dice.uniform(0.1, 0.6))] //= 2
    return Plate(cv2.cvtColor(lit, cv2.COLOR_RGB2RGBA), around(0, 0, width_m, height_m), text.replace(" ", ""))


def mount(pen: Pen, plate: Plate) -> None:
    """Draws the plate at the pen's origin, most often in a holder that bears a dealer's name."""
    dice = pen.dice
    left, top, right, bottom = plate.box
    if dice.random() < 0.7:
        rim, strip = dice.uniform(0.003, 0.016), dice.choice((0, dice.uniform(0.01, 0.028)))
        colour = dice.choices((grey(dice, 0, 50), grey(dice, 120, 255), vivid(dice)), (7, 2, 1))[0]
        pen.bar((left - rim, top - rim, right + rim, bottom + rim + strip), colour)
        if strip > 0:
            ink = grey(dice, 150, 255) if sum(colour) < 300 else grey(dice, 0, 80)
            pen.ink((left * 0.8, bottom + 0.003, right * 0.8, bottom + strip), any_phrase(dice), ink)
    pen.paste(plate.box, plate.picture)
