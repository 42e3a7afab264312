"""The front or back of a car or a motorcycle, in metres around the place of its plate."""

from random import Random

import numpy as np

from training.lettering import any_icon, any_name, any_phrase
from training.paint import Box, Colour, Pen, any_colour, around, contrasting, grey, rounded, shade, vivid


def paintwork(dice: Random) -> Colour:
    return dice.choice((grey(dice, 10, 70), grey(dice, 90, 200), grey(dice, 200, 255), vivid(dice), any_colour(dice)))


def draw_grille(pen: Pen, box: Box) -> None:
    dice = pen.dice
    left, top, right, bottom = box
    ground = grey(dice, 0, 50) if dice.random() < 0.8 else grey(dice, 130, 255)
    bright = grey(dice, 50, 255) if sum(ground) < 200 else grey(dice, 0, 70)
    squareness = dice.choice((4, 8, 30))
    if dice.random() < 0.5:
        rim = (bottom - top) * 0.08
        pen.fill(rounded((left - rim, top - rim, right + rim, bottom + rim), squareness), bright)
    pen.fill(rounded(box, squareness), ground, dice.choice((0, 0.6)))
    thickness = dice.uniform(0.15, 0.6)
    columns, rows = dice.choice(((dice.randint(5, 18), 0), (0, dice.randint(2, 6)), (dice.randint(4, 12), 3), (0, 0)))
    for i in range(1, columns):
        x, step = left + (right - left) * i / columns, (right - left) / columns
        pen.bar(around(x, (top + bottom) / 2, step * thickness, (bottom - top) * 0.9), bright)
    for i in range(1, rows):
        y, step = top + (bottom - top) * i / rows, (bottom - top) / rows
        pen.bar(around((left + right) / 2, y, (right - left) * 0.95, step * thickness), bright)


def draw_lamps(pen: Pen, x: float, y: float, spread: float, is_front: bool) -> None:
    dice = pen.dice
    width, height = dice.uniform(0.12, 0.42), dice.uniform(0.07, 0.24)
    squareness, parts = dice.choice((2, 3, 5, 20)), dice.randint(0, 4)
    colour = grey(dice, 130, 255) if is_front else (dice.uniform(100, 240), dice.uniform(0, 40), dice.uniform(0, 40))
    inner = [dice.choice(((235, 140, 20), grey(dice, 20, 255), grey(dice, 150, 255))) for _ in range(parts)]
    for side in (-1, 1):
        centre = x + side * (spread - width / 2)
        pen.fill(rounded(around(centre, y, width + 0.02, height + 0.02), squareness), grey(dice, 0, 70))
        pen.fill(rounded(around(centre, y, width, height), squareness), colour, dice.uniform(0.2, 1.2))
        for i, tint in enumerate(inner):
            at = centre + side * width * ((i + 0.5) / parts - 0.5) * 0.85
            pen.fill(rounded(around(at, y, width / parts * 0.7, height * 0.55), squareness), tint, 0.6)


def draw_mirror(pen: Pen, box: Box, housing: Colour) -> None:
    left, top, right, bottom = box
    pen.fill(rounded(box, pen.dice.choice((3, 5, 8))), housing)
    if pen.dice.random() < 0.5:
        glass = around((left + right) / 2, (top + bottom) / 2, (right - left) * 0.85, (bottom - top) * 0.78)
        pen.fill(rounded(glass, 6), grey(pen.dice, 90, 230), 1.2)


def draw_bumper_sticker(pen: Pen, x: float, y: float) -> None:
    dice = pen.dice
    width, height = dice.uniform(0.08, 0.3), dice.uniform(0.05, 0.11)
    colour = dice.choice((grey(dice, 190, 255), vivid(dice)))
    pen.fill(rounded(around(x, y, width, height), dice.choice((2, 30, 30))), colour)
    lines = dice.choice((1, 2, 2, 3))
    for line in range(lines):
        where = around(x, y + ((line + 0.5) / lines - 0.5) * height * 0.85, width * 0.85, height * 0.7 / lines)
        pen.write(where, any_phrase(dice), contrasting(dice, colour))


def draw_flank(pen: Pen, x: float, side: int, waist: float, sill: float, colour: Colour) -> None:
    """The side of a car that is seen from one corner. It starts at `x`."""
    dice = pen.dice
    length, rise = dice.uniform(0.3, 1.4) * side, dice.uniform(0, 0.5)
    for along in (0.25, 0.85):
        pen.fill(
            rounded(around(x + length * along, sill - rise * along, abs(length) * 0.25, 0.55)), grey(dice, 5, 50), 0.5
        )
    near, far = x - side * 0.2, x + length
    flank = [(near, waist), (far, waist - rise), (far, sill - rise - 0.12), (near, sill - 0.05)]
    pen.fill(np.array(flank), shade(colour, dice.uniform(0.6, 1.2)), 0.5, smooth=True)
    windows = [(near, waist), (near, waist - 0.45), (x + length * 0.6, waist - 0.4 - rise), (far, waist - rise)]
    pen.fill(np.array(windows), grey(dice, 10, 110), 0.6, smooth=True)


def draw_body(pen: Pen, x: float, half: float, waist: float, sill: float, colour: Colour) -> None:
    dice = pen.dice
    roof = waist - dice.uniform(0.4, 0.9)
    pen.fill(rounded(around(x, sill + 0.15, half * 2.2, 0.4), 4), grey(dice, 0, 50))
    if dice.random() < 0.35:
        side = dice.choice((-1, 1))
        draw_flank(pen, x + side * half, side, waist, sill, colour)
    for side in (-1, 1):
        pen.fill(rounded(around(x + side * (half - 0.14), sill + 0.05, 0.22, 0.5), 5), grey(dice, 5, 40))
        draw_mirror(pen, around(x + side * (half + 0.07), waist - 0.06, 0.24, 0.14), shade(colour, 0.7))
    taper = dice.uniform(0.05, 0.3)
    pen.fill(rounded((x - half * 0.96, roof, x + half * 0.96, waist + 0.2), 8, taper), shade(colour, 1.1))
    glass = (x - half * 0.84, roof + 0.06, x + half * 0.84, waist - 0.02)
    pen.fill(rounded(glass, 8, taper), grey(dice, 10, 130), dice.uniform(0.2, 1), smooth=dice.random() < 0.6)
    body = rounded((x - half, waist, x + half, sill), dice.choice((5, 8, 20)))
    pen.fill(body, colour, dice.uniform(0.05, 0.7), smooth=True)
    for _ in range(dice.randint(2, 7)):
        crease = around(x, dice.uniform(waist + 0.05, sill), half * dice.uniform(1, 1.95), dice.random() ** 3 * 0.1)
        pen.fill(rounded(crease, 8), shade(colour, dice.uniform(0.2, 1.6)))


def draw_car(pen: Pen) -> None:
    dice = pen.dice
    colour = paintwork(dice)
    half = dice.uniform(0.7, 1.05)
    x = dice.gauss(0, 0.07) if dice.random() < 0.85 else dice.uniform(-0.7, 0.7)
    is_front = dice.random() < 0.5
    is_on_bumper = is_front or dice.random() < 0.4
    lamps = -dice.uniform(0.2, 0.42) if is_on_bumper else dice.uniform(-0.12, 0.05)
    bumper = dice.uniform(-0.05, 0.05) if is_on_bumper else dice.uniform(0.2, 0.35)
    draw_body(pen, x, half, lamps - dice.uniform(0.15, 0.45), bumper + dice.uniform(0.12, 0.3), colour)
    trim = dice.choice((grey(dice, 10, 70), shade(colour, dice.uniform(0.6, 1.15))))
    pen.fill(rounded(around(x, bumper, half * 2.03, dice.uniform(0.08, 0.28)), 10), trim, 0.25, smooth=True)
    if is_front:
        draw_grille(pen, around(x, lamps, dice.uniform(0.45, 1), dice.uniform(0.1, 0.28)))
        if dice.random() < 0.7:
            draw_grille(pen, around(x, dice.uniform(0, 0.2), dice.uniform(0.6, 1.3), dice.uniform(0.07, 0.22)))
    elif dice.random() < 0.7:
        recess = around(0, 0, dice.uniform(0.36, 0.85), dice.uniform(0.17, 0.28))
        pen.fill(rounded(recess, 10, dice.uniform(-0.15, 0.15)), shade(colour, dice.uniform(0.4, 0.95)), 0.2, True)
        pen.bar((recess[0], recess[1] - 0.02, recess[2], recess[1] + 0.01), grey(dice, 0, 160))
    draw_lamps(pen, x, lamps, half - 0.03, is_front)
    pen.write(around(x, min(lamps, -0.18), 0.12, 0.1), any_icon(dice), grey(dice, 100, 255))
    for _ in range(dice.choice((0, 1, 2, 3))):
        height = dice.uniform(0.025, 0.12)
        where = around(x + dice.uniform(-0.6, 0.6) * half, -dice.uniform(0.17, 0.8), height * 7, height)
        pen.write(where, any_phrase(dice), contrasting(dice, colour))
    for _ in range(dice.choice((0, 0, 1, 2))):
        draw_bumper_sticker(pen, x + dice.uniform(-0.75, 0.75) * half, -dice.uniform(0.25, 0.9))


def draw_motorcycle(pen: Pen) -> None:
    dice = pen.dice
    colour, dark = paintwork(dice), grey(dice, 5, 50)
    if dice.random() < 0.5:  # The rider.
        pen.fill(rounded(around(0, -0.75, 0.5, 0.75), 3), any_colour(dice), 0.5)
        pen.fill(rounded(around(0, -1.2, 0.26, 0.28)), any_colour(dice))
    for side in (-1, 1):
        draw_mirror(pen, around(side * 0.33, -dice.uniform(0.7, 0.8), 0.14, 0.08), dark)
        pen.fill(
            rounded(around(side * 0.17, dice.uniform(0.1, 0.35), 0.09, dice.uniform(0.1, 0.4)), 3),
            grey(dice, 20, 200),
            1,
        )
        pen.fill(rounded(around(side * 0.17, -0.15, 0.07, 0.045)), (235, 140, 20))
    pen.fill(rounded(around(0, 0.36, dice.uniform(0.1, 0.2), 0.6), 4), dark, 0.4)
    pen.fill(rounded(around(0, -0.3, dice.uniform(0.28, 0.5), 0.34), 3, 0.3), colour, 0.6, smooth=True)
    pen.fill(rounded(around(0, 0.03, dice.uniform(0.12, 0.24), 0.42), 5), dark)
    pen.fill(rounded(around(0, -0.22, dice.uniform(0.1, 0.26), 0.08), 3), (dice.uniform(110, 250), 20, 20), 0.7)
    if dice.random() < 0.4:
        pen.write(around(0, dice.choice((-0.135, 0.15)), 0.12, 0.035), any_name(dice), grey(dice, 120, 255))
