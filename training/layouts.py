"""The world's layouts of plates: where the registration stands, and what else is printed around it.

Most of a layout's registrations have a run of letters and digits that is usual in it, and the others any run at all.
"""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from training.lettering import TRAINING_FACES, any_icon, any_ideograph, any_name, invent_word
from training.paint import Pen, around, contrasting, grey, hue, mix, shade, solid, vivid
from training.plate import (
    Blank,
    Plate,
    choose_colours,
    draw_band,
    draw_emblem,
    draw_row,
    draw_separator,
    draw_shape,
    draw_sticker,
    weather,
)
from training.registration import fill_in, invent_form

Rows = tuple[str, str]

PICTURE_AREA = 19_000  # Of a plate, in pixels.
PLAIN = ("none", "none", "dash", "dash", "dot")


def invent_text(dice: Random, usual: tuple[str, ...], lengths: tuple[int, ...], most_spaces: int = 2) -> str:
    if dice.random() < 0.04 and max(lengths) >= 8:  # A personal one, or else every word would be taken for a sticker.
        return (invent_word(dice) + invent_word(dice))[: dice.randint(4, 7)].upper()
    form = dice.choice(usual) if dice.random() < 0.6 else invent_form(dice, dice.choice(lengths), most_spaces)
    return fill_in(dice, form)


def draw_european(blank: Blank) -> Rows:
    dice = blank.pen.dice
    left, right = dice.uniform(0.01, 0.05), dice.uniform(0.95, 0.99)
    if dice.random() < 0.7:
        band = dice.uniform(0.07, 0.105)
        draw_band(blank, blank.part(0.003, 0.015, band, 0.985))
        left = band + dice.uniform(0, 0.03)
        if dice.random() < 0.1:
            draw_band(blank, blank.part(1 - band, 0.015, 0.997, 0.985))
            right = 1 - left
    if dice.random() < 0.05:
        draw_separator(blank, blank.part(left, 0.15, left + 0.07, 0.85), "arms")
        left += 0.075
    usual = ("@@ ### @@", "@@ ###@@", "@@ #####", "@@## @@@", "#@# ####", "@@ @@ ####", "@ @@ ###", "#### @@@")
    text = invent_text(dice, usual, (3, 4, 5, 5, 6, 6, 6, 7, 7, 7, 7, 7, 8, 8, 8, 9, 10))
    half, middle = dice.uniform(0.32, 0.41), dice.uniform(0.47, 0.53)
    room = blank.part(left, middle - half, right, middle + half)
    return "", draw_row(blank, room, text, (*PLAIN, "none", "seals", "seals", "seals and dash", "arms", "arms"))


def draw_scenery(blank: Blank) -> None:
    """A sky, hills and a pale picture behind the registration."""
    pen, dice = blank.pen, blank.pen.dice
    height, width = pen.image.shape[:2]
    if dice.random() < 0.4:
        stops = [mix(blank.ground, vivid(dice), dice.random() * share) for share in (0.9, 0.3, 0.1, 0.3, 0.9)]
        pen.image[:] = cv2.resize(np.array(stops, np.uint8)[:, None], (width, height))
    if dice.random() < 0.25:
        level = dice.uniform(0.6, 0.9)
        ridge = [(width * i / 9, height * (level + dice.uniform(-0.1, 0.08))) for i in range(10)]
        pen.fill(
            np.array([*ridge, (width, height), (0, height)]), mix(blank.ground, vivid(dice), dice.uniform(0.3, 0.9))
        )
    for _ in range(dice.choice((0, 0, 1, 1, 2))):
        x, reach = dice.choice((0.5, dice.uniform(0.25, 0.75))), dice.uniform(0.07, 0.24)
        box = blank.part(x - reach, dice.uniform(0.1, 0.4), x + reach, dice.uniform(0.65, 0.9))
        draw_shape(pen, box, mix(blank.ground, vivid(dice), dice.uniform(0.2, 0.75)))


def draw_captions(blank: Blank, top: float, bottom: float) -> None:
    """A state's name and stickers above the registration, and a slogan below."""
    pen, dice = blank.pen, blank.pen.dice
    ink = blank.ink if dice.random() < 0.5 else shade(vivid(dice), 0.8)
    if dice.random() < 0.22:
        colour = vivid(dice)
        pen.bar(blank.part(0, 0, 1, top - 0.04), colour)
        ink = contrasting(dice, colour)
    reach = dice.uniform(0.18, 0.36)
    pen.write(
        blank.part(0.5 - reach, dice.uniform(0.03, 0.1), 0.5 + reach, top - dice.uniform(0, 0.07)), any_name(dice), ink
    )
    if dice.random() < 0.15:
        pen.bar(blank.part(0, bottom + 0.03, 1, 1), vivid(dice))
    if dice.random() < 0.7 and bottom < 0.87:
        pen.write(blank.part(0.15, bottom + 0.03, 0.85, 0.96), any_name(dice), dice.choice((ink, blank.ink)))
    for x in (0.03, 0.83):
        if dice.random() < 0.55:
            y = dice.choice((0.05, 0.05, 0.05, 0.8))
            dice.choice((draw_sticker, draw_sticker, draw_emblem))(pen, blank.part(x, y, x + 0.14, y + 0.17))


def draw_american(blank: Blank) -> Rows:
    dice = blank.pen.dice
    draw_scenery(blank)
    height = dice.uniform(0.41, 0.55)
    top = dice.uniform(0.5, 0.61) - height / 2
    draw_captions(blank, top, top + height)
    margin = dice.uniform(0.025, 0.09)
    left, right = margin, 1 - margin
    usual = ("@@@ ####", "@@@ ###", "### @@@", "#@@@###", "@@@####", "??? ???", "@@# @#@", "??? ????", "#######")
    text = invent_text(dice, usual, (3, 4, 5, 5, 6, 6, 6, 6, 7, 7, 7, 7, 8), most_spaces=1)
    if dice.random() < 0.12:
        stacked = "(" + "@" * dice.choice((2, 2, 2, 3)) + ")"
        text = fill_in(dice, dice.choice((f"{stacked}####", f"{stacked}?????", f"#{stacked}####", f"####{stacked}")))
    if len(text) < 8 and dice.random() < 0.25:  # A picture at one side.
        reach = dice.uniform(0.1, 0.2 if len(text) > 6 else 0.27)
        start = margin if dice.random() < 0.8 else right - reach
        left, right = (left + reach, right) if start == margin else (left, start)
        box = blank.part(
            start, top + dice.uniform(-0.05, 0.1), start + reach - 0.01, top + height + dice.uniform(-0.1, 0.05)
        )
        if dice.random() < 0.5:
            draw_emblem(blank.pen, box)
        else:
            draw_shape(blank.pen, box, dice.choice((blank.ink, vivid(dice), vivid(dice))))
    separators = (*PLAIN, "none", "none", "arms", "sticker", "sticker", "shape", "shape", "watermark", "watermark")
    return "", draw_row(blank, blank.part(left, top, right, top + height), text, separators)


def draw_heading(blank: Blank, bottom: float) -> None:
    """Mercosur's blue strip with a country and its flag, or a riveted one with a town."""
    pen, dice = blank.pen, blank.pen.dice
    ink = blank.ink
    if dice.random() < 0.4:
        pen.bar(
            blank.part(0.01, 0.02, 0.99, bottom), (dice.uniform(0, 40), dice.uniform(40, 90), dice.uniform(130, 210))
        )
        pen.bar(blank.part(0.87, 0.05, 0.96, bottom - 0.03), vivid(dice))
        ink = grey(dice, 200, 255)
        pen.ink(blank.part(0.04, 0.05, 0.12, bottom - 0.03), any_icon(dice), ink)
    elif dice.random() < 0.7:
        left, top, right, lower = (round(each) for each in blank.part(0.1, bottom * 0.35, 0.9, bottom + 0.02))
        cv2.rectangle(pen.image, (left, top), (right, lower), shade(blank.ground, dice.uniform(0.5, 1.2)), 1)
        if dice.random() < 0.5:
            draw_emblem(pen, blank.part(0.06, bottom - 0.17, 0.12, bottom))
    reach = dice.uniform(0.15, 0.33)
    pen.write(
        blank.part(0.5 - reach, bottom - dice.uniform(0.12, 0.18), 0.5 + reach, bottom - 0.02), any_name(dice), ink
    )


def draw_headed(blank: Blank) -> Rows:
    """As in South America and Australia."""
    dice = blank.pen.dice
    top = dice.uniform(0.28, 0.4)
    draw_heading(blank, top - dice.uniform(0.04, 0.09))
    left = dice.uniform(0.03, 0.09)
    right = 1 - left
    if dice.random() < 0.25:  # A square code over the country's letters.
        blank.pen.ink(blank.part(0.025, top, 0.07, top + 0.15), any_ideograph(dice), blank.ink)
        blank.pen.ink(blank.part(0.02, 0.78, 0.075, 0.9), any_name(dice)[:, :40], blank.ink)
        left = 0.095
    text = invent_text(dice, ("@@@ ####", "@@@ ####", "@@@#@##", "@@ ### @@", "@@@ ###"), (5, 6, 6, 7, 7, 7, 8))
    bottom = min(0.93, top + dice.uniform(0.46, 0.6))
    if dice.random() < 0.5:  # Slots for the screws.
        x, y = dice.uniform(0.2, 0.32), min(0.95, bottom + dice.uniform(0, 0.06))
        for side in (x, 1 - x):
            blank.pen.bar(blank.part(side - 0.02, y - 0.02, side + 0.02, y + 0.02), grey(dice, 0, 110))
    room = blank.part(left, top, right, bottom)
    return "", draw_row(blank, room, text, (*PLAIN, "dot"))


def draw_east_asian(blank: Blank) -> Rows:
    """One row with an ideograph, which is no part of the text."""
    dice = blank.pen.dice
    text = fill_in(
        dice, dice.choice(("*@ ?????", "*@ ?####", "*@ ?#####", "##* ####", "###* ####", "** ####", "#** ####"))
    )
    margin, half = dice.uniform(0.025, 0.06), dice.uniform(0.3, 0.37)
    return "", draw_row(blank, blank.part(margin, 0.5 - half, 1 - margin, 0.5 + half), text, ("none", "dot"))


def draw_japanese(blank: Blank) -> Rows:
    """A small row of a district and a class, over a kana and large digits."""
    dice = blank.pen.dice
    upper = draw_row(
        blank, blank.part(0.22, 0.09, 0.8, 0.35), fill_in(dice, dice.choice(("**###", "** ##", "***###"))), ("none",)
    )
    blank.pen.ink(blank.part(0.06, 0.52, 0.18, 0.8), any_ideograph(dice), blank.ink)
    return upper, draw_row(
        blank, blank.part(0.22, 0.42, 0.95, 0.92), fill_in(dice, dice.choice(("## ##", "# ##"))), ("dash",)
    )


def draw_two_rows(blank: Blank) -> Rows:
    dice = blank.pen.dice
    top, bottom, gap = dice.uniform(0.05, 0.11), dice.uniform(0.89, 0.95), dice.uniform(0.025, 0.06)
    margin = dice.uniform(0.03, 0.1)
    left = inset = dice.choice((margin, dice.uniform(0.1, 0.22)))
    kind = dice.random()
    if kind < 0.2:
        top = dice.uniform(0.2, 0.27)
        draw_heading(blank, top - 0.04)
    elif kind < 0.4:
        draw_band(blank, blank.part(0.01, 0.02, 0.15, 0.5))
        left, inset = 0.18, margin
    middle = top + (bottom - top) * dice.choice((0.5, 0.5, dice.uniform(0.4, 0.5)))
    upper = invent_text(dice, ("## @#", "##@", "@@@", "@@ ##", "## @@", "####"), (1, 2, 2, 3, 3, 4, 4, 5), 1)
    lower = invent_text(dice, ("####", "### ##", "#@##", "@@ ####", "@@@", "### @@"), (3, 4, 4, 5, 5, 6), 1)
    return (
        draw_row(blank, blank.part(left, top, 1 - inset, middle - gap), upper, (*PLAIN, "dash", "seals")),
        draw_row(blank, blank.part(margin, middle + gap, 1 - margin, bottom), lower, (*PLAIN, "stop", "stop")),
    )


@dataclass(frozen=True)
class Layout:
    draw: Callable[[Blank], Rows]
    share: float
    sizes: tuple[tuple[float, float], ...]  # In metres.


TWO_ROWS = Layout(draw_two_rows, 14, ((0.19, 0.14), (0.2, 0.17), (0.24, 0.13), (0.28, 0.2), (0.34, 0.2), (0.22, 0.2)))
LAYOUTS = (
    Layout(draw_european, 26, ((0.52, 0.112), (0.52, 0.112), (0.52, 0.12), (0.46, 0.112), (0.4, 0.112))),
    Layout(draw_american, 37, ((0.305, 0.152),)),
    Layout(draw_headed, 16, ((0.4, 0.13), (0.4, 0.13), (0.372, 0.134))),
    Layout(draw_east_asian, 5, ((0.44, 0.14), (0.48, 0.14), (0.52, 0.11))),
    Layout(draw_japanese, 2, ((0.33, 0.165),)),
    TWO_ROWS,
)


def blank_plate(dice: Random, size: tuple[float, float], faces: range) -> Blank:
    scale = (PICTURE_AREA / size[0] / size[1]) ** 0.5
    ground, ink = choose_colours(dice)
    if dice.random() < 0.15:  # Faded.
        ink = mix(ink, hue(dice, 0.1, sum(ground) / 3), dice.uniform(0.2, 0.55))
    return Blank(Pen(dice, solid(int(size[0] * scale), int(size[1] * scale), ground)), ground, ink, dice.choice(faces))


def invent_plate(dice: Random, faces: range = TRAINING_FACES, layout: Layout | None = None) -> Plate:
    layout = layout or dice.choices(LAYOUTS, [each.share for each in LAYOUTS])[0]
    size = dice.choice(layout.sizes)
    blank = blank_plate(dice, size, faces)
    rows = layout.draw(blank)
    return Plate(weather(blank), around(0, 0, *size), rows, takes_frame=layout.draw is draw_american)
