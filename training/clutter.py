"""Backgrounds, and the things that a detector might take for plates: signs, lettering, mirrors and keys."""

from random import Random

import numpy as np

from training.lettering import TRAINING_FACES, any_icon, any_ideograph, any_phrase, stamp
from training.paint import (
    Array,
    Box,
    Colour,
    Pen,
    any_colour,
    around,
    contrasting,
    corners,
    grey,
    log_uniform,
    pose,
    rounded,
    textured,
    vivid,
)
from training.registration import fill_in, invent_form
from training.vehicle import draw_bumper_sticker, draw_grille, draw_mirror


def draw_panel(pen: Pen, box: Box) -> Colour:
    dice = pen.dice
    colour = dice.choice((grey(dice, 170, 255), grey(dice, 170, 255), grey(dice, 0, 60), vivid(dice), any_colour(dice)))
    if dice.random() < 0.5:
        rim = (box[3] - box[1]) * dice.uniform(0.02, 0.12)
        pen.bar((box[0] - rim, box[1] - rim, box[2] + rim, box[3] + rim), contrasting(dice, colour))
    pen.fill(corners(box) if dice.random() < 0.8 else rounded(box, dice.choice((2, 4, 8))), colour, 0.1, smooth=True)
    return colour


def draw_sign(pen: Pen) -> None:
    dice = pen.dice
    lines = dice.choice((1, 1, 1, 2, 2, 3, 5))
    height = min(1.3, dice.uniform(0.13, 0.36) * lines)
    ink = contrasting(dice, draw_panel(pen, around(0, 0, 1, height)))
    left = -dice.uniform(0.38, 0.48)
    if dice.random() < 0.25:
        pen.write((-0.48, -height * 0.4, -0.3, height * 0.4), any_icon(dice), vivid(dice))
        left = -0.28
    for line in range(lines):
        y, half = height * ((line + 0.5) / lines - 0.5) * 0.9, height / lines * dice.uniform(0.2, 0.4)
        pen.write((left, y - half, 0.45, y + half), any_phrase(dice), ink)


def draw_lettering(pen: Pen) -> None:
    dice = pen.dice
    ink = dice.choice((grey(dice, 0, 50), grey(dice, 200, 255), vivid(dice)))
    if dice.random() < 0.2:  # Even a registration is no plate without its panel.
        text = fill_in(dice, invent_form(dice, dice.randint(1, 8)))
        pen.write(around(0, 0, 1, 0.3), stamp(dice, dice.choice(TRAINING_FACES), text, len(text) * 0.7)[0], ink)
        return
    height = dice.uniform(0.08, 0.3)
    for line in range(dice.choice((1, 1, 2, 4))):
        pen.write(around(0, line * height * 1.3, 1, height), any_phrase(dice), ink)


def draw_words(pen: Pen) -> None:
    """A badge, or a firm's name on a van."""
    pen.write(around(0, 0, 0.9, 0.4), any_phrase(pen.dice), pen.dice.choice((grey(pen.dice, 0, 255), vivid(pen.dice))))


def draw_row_of_things(pen: Pen) -> None:
    """Windows, keys, bottles or books: marks in a row that are no characters."""
    dice = pen.dice
    columns, rows = dice.randint(3, 10), dice.choice((1, 1, 1, 2, 3))
    height = dice.uniform(0.12, 0.35)
    ground = draw_panel(pen, around(0, 0, 1, height * rows)) if dice.random() < 0.75 else any_colour(dice)
    colour, kind, disorder = contrasting(dice, ground), dice.random(), dice.choice((0, 0.15, 0.4))
    width_share, height_share, squareness = dice.uniform(0.3, 0.85), dice.uniform(0.4, 0.85), dice.choice((2, 4, 30))
    for row in range(rows):
        for column in range(columns):
            x = ((column + 0.5 + dice.uniform(-disorder, disorder)) / columns - 0.5) * 0.92
            size = (width_share / columns * (1 - dice.random() * disorder), height * height_share)
            cell = around(x, (row + 0.5 - rows / 2) * height, size[0], size[1] * (1 - dice.random() * disorder))
            if kind < 0.3:
                pen.ink(cell, any_icon(dice) if kind < 0.22 else any_ideograph(dice), colour)
            else:
                pen.fill(rounded(cell, squareness), any_colour(dice) if kind > 0.8 else colour, disorder * 2)


def draw_patch(pen: Pen) -> None:
    box = around(0, 0, 1, pen.dice.uniform(0.15, 0.6))
    colour = draw_panel(pen, box)
    pen.fill(corners(box) * 0.88, colour, pen.dice.uniform(0, 1.8))


def draw_vent(pen: Pen) -> None:
    draw_grille(pen, around(0, 0, 1, pen.dice.uniform(0.15, 0.5)))


def draw_symbol(pen: Pen) -> None:
    pen.write(around(0, 0, 0.7, 0.7), any_icon(pen.dice), any_colour(pen.dice))


def draw_loose_mirror(pen: Pen) -> None:
    draw_mirror(pen, around(0, 0, 1, pen.dice.uniform(0.3, 0.7)), any_colour(pen.dice))


def draw_loose_sticker(pen: Pen) -> None:
    draw_bumper_sticker(Pen(pen.dice, pen.image, pen.view @ np.diag([4, 4, 1])), 0, 0)


def draw_bars(pen: Pen) -> None:
    """A fence, a radiator, a bench or stripes."""
    dice = pen.dice
    count, height, colour = (
        dice.randint(4, 16),
        dice.uniform(0.2, 0.9),
        dice.choice((grey(dice, 0, 60), any_colour(dice))),
    )
    if dice.random() < 0.5:
        colour = contrasting(dice, draw_panel(pen, around(0, 0, 1, height)))
    share, lean, disorder = dice.uniform(0.15, 0.6), dice.choice((0, 0, 0.15)), dice.choice((0, 0.4))
    for i in range(count):
        bar = corners(
            around((i + 0.5 + dice.uniform(-disorder, disorder)) / count - 0.5, 0, share / count, height * 0.9)
        )
        bar[:2, 0] += dice.uniform(-lean, lean) * height
        pen.fill(bar, colour)


DECOYS = {
    draw_sign: 7,
    draw_lettering: 5,
    draw_row_of_things: 3,
    draw_patch: 2,
    draw_vent: 1,
    draw_symbol: 2,
    draw_loose_mirror: 1,
    draw_loose_sticker: 1,
    draw_bars: 2,
}


def draw_decoy(dice: Random, image: Array) -> None:
    height, width = image.shape[:2]
    view = pose(dice, dice.uniform(0, width), dice.uniform(0, height), log_uniform(dice, 20, 300), tilt=1.3)
    dice.choices(list(DECOYS), list(DECOYS.values()))[0](Pen(dice, image, view))


def background(dice: Random, width: int, height: int) -> Array:
    """Overlapping shapes of every size, which have the statistics of photographs' edges."""
    image = textured(dice, width, height, any_colour(dice), dice.uniform(0.1, 1.2))
    pen = Pen(dice, image)
    for size in sorted((log_uniform(dice, 10, 450) for _ in range(dice.randint(6, 30))), reverse=True):
        aspect = log_uniform(dice, 0.2, 5) ** dice.choice((0.5, 1, 1.5))
        box = around(0, 0, size * aspect**0.5, size / aspect**0.5)
        outline = corners(box) if dice.random() < 0.5 else rounded(box, dice.choice((2, 2, 4)))
        if dice.random() < 0.5:
            outline = outline * np.array([[dice.uniform(0.7, 1.2)] for _ in outline])
        turn = dice.choice((0, dice.gauss(0, 0.1), dice.uniform(0, np.pi)))
        outline = outline @ np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
        centre = np.array([dice.uniform(0, width), dice.uniform(0, height)])
        pen.fill(outline + centre, any_colour(dice), dice.uniform(0.05, 1.2), smooth=dice.random() < 0.5)
    return image
