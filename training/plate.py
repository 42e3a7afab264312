"""The parts that plates of all layouts are made of, their wear, and their holders."""

from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from training.lettering import GLYPH_WIDTHS, LETTERS, any_icon, any_name, any_phrase, glyph, stamp
from training.paint import (
    Array,
    Box,
    Colour,
    Pen,
    around,
    contrasting,
    grey,
    hue,
    mix,
    rounded,
    shade,
    textured,
    vivid,
)
from training.registration import characters_of


@dataclass
class Plate:
    picture: Array  # RGBA
    box: Box  # In metres, around its centre.
    rows: tuple[str, str]  # The upper one is empty unless there are two.
    takes_frame: bool = False  # A dealer's frame may cover its top and bottom.


@dataclass
class Blank:
    """A plate that is being made."""

    pen: Pen
    ground: Colour
    ink: Colour
    face: int

    def part(self, left: float, top: float, right: float, bottom: float) -> Box:
        height, width = self.pen.image.shape[:2]
        return (left * width, top * height, right * width, bottom * height)


def choose_colours(dice: Random) -> tuple[Colour, Colour]:
    """Ground and ink."""
    kind = dice.random()
    ink = grey(dice, 0, 75) if dice.random() < 0.7 else hue(dice, dice.uniform(0.6, 1), dice.uniform(60, 160))
    if kind < 0.7:
        return grey(dice, 150, 255), ink
    if kind < 0.8:
        return (dice.uniform(215, 255), dice.uniform(165, 220), dice.uniform(0, 80)), ink
    if kind < 0.88:
        return hue(dice, dice.uniform(0.1, 0.4), dice.uniform(200, 255)), ink
    ground = dice.choice((grey(dice, 0, 45), (20, 50, dice.uniform(110, 180)), hue(dice, 0.9, dice.uniform(60, 150))))
    return ground, grey(dice, 200, 255) if dice.random() < 0.8 else (240, 200, 60)


def draw_emblem(pen: Pen, box: Box) -> None:
    dice = pen.dice
    left, top, right, bottom = box
    outline = rounded(box, dice.choice((2, 2, 3, 8)), dice.choice((0, 0, -0.3)))
    colour = vivid(dice) if dice.random() < 0.75 else grey(dice, 60, 220)
    pen.fill(outline, colour, dice.choice((0, dice.uniform(0, 0.8))))
    if dice.random() < 0.4:
        pen.fill(rounded((left + 1, (top + bottom) / 2, right - 1, bottom)), vivid(dice))
    if dice.random() < 0.7:
        inner = around((left + right) / 2, (top + bottom) / 2, (right - left) * 0.6, (bottom - top) * 0.6)
        pen.ink(inner, any_icon(dice), dice.choice((grey(dice, 200, 255), grey(dice, 0, 255))))


def draw_sticker(pen: Pen, box: Box) -> None:
    """A month or a year on a coloured label."""
    dice = pen.dice
    colour = vivid(dice) if dice.random() < 0.7 else grey(dice, 120, 255)
    pen.bar(box, colour)
    left, top, right, bottom = box
    inner = around((left + right) / 2, (top + bottom) / 2, (right - left) * 0.75, (bottom - top) * 0.65)
    figures = [glyph(dice.randrange(8), GLYPH_WIDTHS[3], dice.choice("0123456789AJMNP")) for _ in range(2)]
    pen.ink(inner, np.hstack(figures), contrasting(dice, colour))


def draw_shape(pen: Pen, box: Box, colour: Colour) -> None:
    """The outline of a state, a star or a bird."""
    dice = pen.dice
    if dice.random() < 0.5:
        pen.ink(box, any_icon(dice), colour)
        return
    outline = rounded(box)[::3]
    centre = outline.mean(0)
    pen.fill(centre + (outline - centre) * [[dice.uniform(0.4, 1.2)] for _ in outline], colour)


def draw_separator(blank: Blank, room: Box, kind: str) -> None:
    pen, dice = blank.pen, blank.pen.dice
    left, top, right, bottom = room
    x, y, width, height = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
    if "dash" in kind:
        pen.bar(
            around(x, y, min(width * dice.uniform(0.45, 0.85), height * 0.4), height * dice.uniform(0.07, 0.15)),
            blank.ink,
        )
    if kind in ("dot", "stop"):
        size = min(width * 0.7, height * dice.uniform(0.12, 0.2))
        pen.fill(
            rounded(around(x, y if kind == "dot" else bottom - size / 2, size, size), dice.choice((2, 20))), blank.ink
        )
    if "seals" in kind:
        size, spread = min(width, height * dice.uniform(0.28, 0.46)), height * dice.uniform(0.24, 0.34)
        for side in dice.choice(((-1, 1), (-1, 1), (-1,), (1,))):
            draw_emblem(pen, around(x, y + side * spread, size, size))
    box = around(x, y, min(width * dice.uniform(0.7, 1), height * 0.55), height * dice.uniform(0.3, 0.7))
    if kind == "watermark":
        tall = around(x, y, width * dice.uniform(0.6, 1.5), height * dice.uniform(0.6, 1.15))
        draw_shape(pen, tall, mix(blank.ground, dice.choice((vivid(dice), blank.ink)), dice.uniform(0.15, 0.5)))
    if kind == "arms":
        draw_emblem(pen, box)
    if kind == "sticker":
        draw_sticker(pen, box)
    if kind == "shape":
        draw_shape(pen, box, blank.ink if dice.random() < 0.6 else vivid(dice))


def draw_band(blank: Blank, box: Box) -> None:
    """A strip at one end, with an emblem over a country's letters."""
    pen, dice, ink = blank.pen, blank.pen.dice, blank.ink
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    emblem = around(left + width / 2, top + height * 0.32, width * 0.75, height * dice.uniform(0.3, 0.45))
    if dice.random() < 0.7:
        blue = (dice.uniform(0, 50), dice.uniform(40, 120), dice.uniform(130, 220))
        pen.bar(box, blue if dice.random() < 0.9 else vivid(dice))
        pen.ink(emblem, any_icon(dice), (dice.uniform(60, 230), dice.uniform(120, 210), 90))
        ink = grey(dice, 200, 255)
    else:
        draw_emblem(pen, emblem)
    code = [glyph(blank.face, GLYPH_WIDTHS[3], dice.choice(LETTERS)) for _ in range(dice.choice((1, 2, 2, 3)))]
    where = around(left + width / 2, top + height * 0.78, width * 0.85, height * dice.uniform(0.18, 0.28))
    pen.write(where, np.hstack(code), ink)


def draw_row(blank: Blank, room: Box, text: str, separators: tuple[str, ...]) -> str:
    """Stamps one row of a registration, and returns what it reads."""
    pen, dice = blank.pen, blank.pen.dice
    left, top, right, bottom = room
    height = bottom - top
    coverage, spaces = stamp(dice, blank.face, text, (right - left) / height)
    width = min(right - left, height * coverage.shape[1] / coverage.shape[0] * dice.uniform(0.9, 1.3))
    left += (right - left - width) * dice.uniform(0.35, 0.65)
    if dice.random() < 0.4:  # The light and the shadow on embossed edges.
        dx, dy = dice.choice((-1, 0, 1)), dice.choice((-1, 1, 2))
        pen.ink(
            (left + dx, top + dy, left + width + dx, bottom + dy), coverage, shade(blank.ground, dice.uniform(0.5, 0.9))
        )
        pen.ink((left - dx, top - dy, left + width - dx, bottom - dy), coverage, shade(blank.ground, 1.3))
    if dice.random() < 0.12:  # Paint that has worn away.
        wear = textured(dice, coverage.shape[1], coverage.shape[0], (230, 230, 230), dice.uniform(0.4, 1.1))
        coverage = cv2.multiply(coverage, wear[..., 0], scale=1 / 255)
    pen.ink((left, top, left + width, bottom), coverage, blank.ink)
    for start, end in spaces:
        draw_separator(blank, (left + start * width, top, left + end * width, bottom), dice.choice(separators))
    return characters_of(text)


def weather(blank: Blank) -> Array:
    """The finished picture, with a rim, screws, dirt and shade."""
    dice, image = blank.pen.dice, blank.pen.image
    height, width = image.shape[:2]
    if dice.random() < 0.6:
        inset, colour = dice.randint(0, 3), mix(blank.ink, blank.ground, dice.choice((0, 0.6)))
        cv2.rectangle(image, (inset, inset), (width - 1 - inset, height - 1 - inset), colour, dice.randint(1, 2))
    if dice.random() < 0.55:
        x, screw, radius = dice.uniform(0.03, 0.3), grey(dice, 10, 200), dice.randint(2, 4)
        for y in dice.choice(((0.1,), (0.12,), (0.1, 0.9), (0.1, 0.9), (0.5,))):
            for side in (x, 1 - x):
                cv2.circle(image, (int(side * width), int(y * height)), radius, screw, -1, cv2.LINE_AA)
    dirt = dice.random() ** 3 * 0.45
    if dirt > 0.03:
        image = cv2.addWeighted(image, 1 - dirt, textured(dice, width, height, grey(dice, 60, 170), 0.8), dirt, 0)
    if dice.random() < 0.25:  # The shadow of the boot lid.
        shaded = image[: int(height * dice.uniform(0.1, 0.65))]
        shaded[:] = cv2.convertScaleAbs(shaded, alpha=dice.uniform(0.35, 0.8))
    picture = cv2.cvtColor(
        cv2.convertScaleAbs(image, alpha=dice.choice((1, dice.uniform(0.45, 1.15)))), cv2.COLOR_RGB2RGBA
    )
    for row, cut in enumerate(dice.choice(((), (2, 1), (5, 3, 2, 1, 1)))):  # Rounded corners.
        picture[(row, -1 - row), :cut, 3] = picture[(row, -1 - row), -cut:, 3] = 0
    return picture


def draw_frame(pen: Pen, box: Box) -> None:
    """A dealer's frame, which lies over the plate's edges."""
    dice = pen.dice
    left, top, right, bottom = box
    colour = dice.choices((grey(dice, 0, 50), grey(dice, 120, 255), vivid(dice)), (6, 4, 1))[0]
    ink = grey(dice, 170, 255) if sum(colour) < 330 else grey(dice, 0, 80)
    out, side, height = dice.uniform(0.002, 0.008), dice.uniform(0.002, 0.009), bottom - top
    pen.bar((left - out, top, left + side, bottom), colour)
    pen.bar((right - side, top, right + out, bottom), colour)
    upper = (left - out, top - out, right + out, top + height * dice.choice((0.05, dice.uniform(0.08, 0.2))))
    lower = (left - out, bottom - height * dice.uniform(0.05, 0.2), right + out, bottom + out * dice.uniform(1, 2.5))
    for strip in (upper, lower):
        pen.bar(strip, colour)
        if strip[3] - strip[1] > 0.018 and dice.random() < 0.85:
            pen.write((left * 0.85, strip[1] + 0.003, right * 0.85, strip[3] - 0.003), any_name(dice), ink)


def mount(pen: Pen, plate: Plate) -> None:
    """Draws the plate at the pen's origin, most often in a holder or a frame that bears a dealer's name."""
    dice = pen.dice
    left, top, right, bottom = plate.box
    is_framed = plate.takes_frame and dice.random() < 0.45
    if not is_framed and dice.random() < (0.3 if plate.takes_frame else 0.55):
        rim, strip = dice.uniform(0.003, 0.016), dice.choice((0, dice.uniform(0.01, 0.028)))
        colour = dice.choices((grey(dice, 0, 50), grey(dice, 120, 255), vivid(dice)), (7, 2, 1))[0]
        pen.bar((left - rim, top - rim, right + rim, bottom + rim + strip), colour)
        if strip > 0:
            ink = grey(dice, 150, 255) if sum(colour) < 300 else grey(dice, 0, 80)
            pen.ink((left * 0.8, bottom + 0.003, right * 0.8, bottom + strip), any_phrase(dice), ink)
    elif dice.random() < 0.5:  # Its own shadow.
        drop = dice.uniform(0.001, 0.008)
        pen.bar((left - 0.001, top + drop, right + 0.002, bottom + drop), grey(dice, 10, 110))
    pen.paste(plate.box, plate.picture)
    if is_framed:
        draw_frame(pen, plate.box)
