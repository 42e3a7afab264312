"""The front or back of a vehicle, in metres around the place of its plate."""

from random import Random

from training.lettering import any_icon, any_phrase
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


def draw_body(pen: Pen, x: float, half: float, waist: float, sill: float, colour: Colour) -> None:
    dice = pen.dice
    roof = waist - dice.uniform(0.4, 0.9)
    pen.fill(rounded(around(x, sill + 0.15, half * 2.2, 0.4), 4), grey(dice, 0, 50), 0.1)
    for side in (-1, 1):
        pen.fill(rounded(around(x + side * (half - 0.14), sill + 0.05, 0.22, 0.5), 5), grey(dice, 5, 40))
        pen.fill(rounded(around(x + side * (half + 0.05), waist - 0.06, 0.2, 0.12), 3), shade(colour, 0.7))
    taper = dice.uniform(0.05, 0.3)
    pen.fill(rounded((x - half * 0.96, roof, x + half * 0.96, waist + 0.2), 8, taper), shade(colour, 1.1))
    glass = (x - half * 0.84, roof + 0.06, x + half * 0.84, waist - 0.02)
    pen.fill(rounded(glass, 8, taper), grey(dice, 10, 130), dice.uniform(0.2, 1), smooth=dice.random() < 0.6)
    body = rounded((x - half, waist, x + half, sill), dice.choice((5, 8, 20)))
    pen.fill(body, colour, dice.uniform(0.05, 0.7), smooth=True)
    for _ in range(dice.randint(2, 7)):
        crease = around(x, dice.uniform(waist + 0.05, sill), half * dice.uniform(1, 1.95), dice.random() ** 3 * 0.1)
        pen.fill(rounded(crease, 8), shade(colour, dice.uniform(0.2, 1.6)))


def draw_vehicle(pen: Pen) -> None:
    dice = pen.dice
    colour = paintwork(dice)
    half = dice.uniform(0.7, 1.05)
    x = dice.gauss(0, 0.06) if dice.random() < 0.85 else dice.uniform(-0.45, 0.45)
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
        recess = around(0, 0, dice.uniform(0.56, 0.85), dice.uniform(0.16, 0.26))
        pen.fill(rounded(recess, 10, dice.uniform(-0.15, 0.15)), shade(colour, dice.uniform(0.4, 0.95)), 0.2, True)
        pen.bar((recess[0], recess[1] - 0.02, recess[2], recess[1] + 0.01), grey(dice, 0, 160))
    draw_lamps(pen, x, lamps, half - 0.03, is_front)
    pen.write(around(x, min(lamps, -0.18), 0.12, 0.1), any_icon(dice), grey(dice, 100, 255))
    for _ in range(dice.choice((0, 1, 2, 3))):
        height = dice.uniform(0.025, 0.12)
        where = around(x + dice.uniform(-0.6, 0.6) * half, -dice.uniform(0.17, 0.8), height * 7, height)
        pen.write(where, any_phrase(dice), contrasting(dice, colour))
