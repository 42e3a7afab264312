"""Typefaces drawn as strokes, for the shapes that plates are stamped in and open fonts lack.

A skeleton is the middle line of a character's strokes, as points `x,y` in a unit box with y downwards. `|` lifts the
pen and `z` closes a loop. After a point, `r` rounds its corner as the typeface does, and `R` as far as there is room.
`m` is the height of the typeface's waist. A typeface picks one skeleton for each character, and its own rounding.
"""

import math
from dataclasses import dataclass
from functools import cache
from random import Random

import cv2
import numpy as np

from training.paint import Array

RING = "0,0r 1,0r 1,1r 0,1r z"
OVAL = "0,0R 1,0R 1,1R 0,1R z"
STEM = ".5,0 .5,1"
BOWL = "0,1 0,0 1,0r 1,.54r 0,.54"
LOOP = "0,.42r 1,.42r 1,1r 0,1r z"

# A skeleton that is listed twice is twice as likely. A 9 is a 6 upside down.
SKELETONS = {
    "0": (*[RING] * 12, *[OVAL] * 3, ".72,0 0,0r 0,1r 1,1r 1,.3", ".75,0 0,0r 0,1r 1,1r 1,.25 .7,.36"),
    "1": (
        *[STEM] * 3,
        ".2,.2 .6,0 .6,1",
        ".3,.1 .55,0 .55,1",
        ".28,0 .55,0 .55,1",
        ".2,.15 .5,0 .5,1|.15,1 .85,1",
        ".22,.08 .5,0 .5,1|.2,1 .8,1",
        ".05,.26 .55,0 .55,1|.05,1 1,1",
    ),
    "2": (
        "0,.13 .06,0r 1,0r 1,.26r 0,.95 0,1 1,1",
        ".05,.1 .2,0r .95,0r .95,.3r .05,1 1,1",
        "0,.22 0,0r 1,0r 1,.38r 0,.96 0,1 1,1",
        ".02,.18 .1,0r 1,0r 1,.36r 0,1 1,1",
        "0,.2 0,0r 1,0r 1,.42r 0,.68r 0,1 1,1",
        "0,.22 0,0r 1,0r 1,.46r 0,.6r 0,1 1,1",
        "0,.24 0,0R 1,0R 1,.42R .05,.8R 0,1 1,1",
    ),
    "3": (
        "0,.18 0,0r 1,0r 1,mr .4,m|.4,m 1,mr 1,1r 0,1r 0,.82",
        ".04,.14 .1,0r .94,0r .94,mr .36,m|.36,m 1,mr 1,1r .06,1r 0,.84",
        ".05,0 1,0r 1,mr .3,m|.3,m 1,mr 1,1r .05,1",
        "0,0 .95,0 .38,.4|.38,.4 1,.4r 1,1r 0,1r 0,.82",
        "0,0 .95,0 .35,.4|.35,.4 1,.4R 1,1R .15,1r 0,.9",
    ),
    "4": (
        ".76,1 .76,0 0,.7 1,.7",
        ".78,1 .78,0 .68,0 0,.66 0,.74 1,.74",
        ".74,1 .74,0 0,.64 1,.64",
        ".56,0 0,.74 1,.74|.76,.44 .76,1",
        ".62,0 0,.68 0,.76 1,.76|.74,.5 .74,1",
        ".2,0 0,.66 1,.66|.76,.15 .76,1",
    ),
    "5": (
        ".95,0 .04,0 .04,.4 1,.4r 1,1r 0,1r 0,.82",
        ".92,0 .12,0 .04,.46|.04,.46 .25,.36r 1,.36r 1,1r .05,1r 0,.84",
        ".92,0 .05,0 .05,.42 1,.42R 1,1R .05,1",
        ".9,0 .16,0 .06,.42 1,.36R 1,1R .2,1r 0,.88",
    ),
    "6": (
        "1,.17 1,0r 0,0r 0,1r 1,1r 1,.42r 0,.42",
        f".95,.14 .88,0r 0,0r 0,.7|{LOOP}",
        f".8,0 0,0R 0,.7|{LOOP}",
        f".68,0 .04,.56|{LOOP}",
        f".72,0 0,.25R 0,.72|{LOOP}",
        ".66,0 0,.5R 0,1r 1,1r 1,.42r .15,.42",
    ),
    "7": ("0,0 1,0 .3,1", "0,0 1,0 1,.08 .36,1", "0,.16 0,0 1,0 .36,1", "0,0 1,0 .4,.5R .36,1"),
    "8": (
        "0,0r 1,0r 1,mr 0,mr z|0,mr 1,mr 1,1r 0,1r z",
        ".07,0r .93,0r .93,mr .07,mr z|0,mr 1,mr 1,1r 0,1r z",
        ".08,0R .92,0R .92,mR .08,mR z|0,mR 1,mR 1,1R 0,1R z",
        ".05,0r .95,0r .95,.36r 0,.58r 0,1r 1,1r 1,.58r .05,.36r z",
    ),
    "A": (
        "0,1 .5,0 1,1|.15,.72 .85,.72",
        "0,1 .42,0 .58,0 1,1|.14,.68 .86,.68",
        "0,1 .36,0 .64,0 1,1|.1,.76 .9,.76",
        "0,1 .46,0 .54,0 1,1|.17,.64 .83,.64",
        "0,1 0,0r 1,0r 1,1|0,.6 1,.6",
        "0,1 0,.42 .5,0 1,.42 1,1|0,.66 1,.66",
    ),
    "B": (
        "0,m 1,mr 1,0r 0,0 0,1 1,1r 1,mr 0,m",
        "0,m .92,mr .92,0r 0,0 0,1 1,1r 1,mr 0,m",
        "0,0 .95,0r .95,mr .18,m|.18,m 1,mr 1,1r 0,1|.18,0 .18,1",
    ),
    "C": ("1,.22 1,0r 0,0r 0,1r 1,1r 1,.78", ".98,.14 .9,0r 0,0r 0,1r .9,1r .98,.86", ".92,0 0,0r 0,1r .92,1"),
    "D": ("0,0 1,0r 1,1r 0,1 z", "0,0 1,0R 1,1R 0,1 z", "0,0 1,0r 1,1r 0,1|.18,0 .18,1"),
    "E": ("1,0 0,0 0,1 1,1|0,m .8,m", ".95,0 0,0 0,1 .95,1|0,m .6,m"),
    "F": ("1,0 0,0 0,1|0,m .8,m", "1,0 0,0 0,1|0,m .62,m"),
    "G": (
        "1,.2 1,0r 0,0r 0,1r 1,1r 1,.52 .52,.52",
        ".98,.16 .92,0r 0,0r 0,1r 1,1 1,.54 .55,.54",
        ".9,0 0,0r 0,1r 1,1r 1,.48 .56,.48",
        "1,.22 1,0r 0,0r 0,1r 1,1r 1,.6 .62,.6",
    ),
    "H": ("0,0 0,1|1,0 1,1|0,m 1,m",),
    "I": (STEM, STEM, ".2,0 .8,0|.5,0 .5,1|.2,1 .8,1", ".05,0 .95,0|.5,0 .5,1|.05,1 .95,1"),
    "J": ("1,0 1,1r 0,1r 0,.74", ".9,0 .9,1r .08,1r 0,.84", ".3,0 .95,0 .95,1r 0,1r 0,.8", ".8,0 .8,1r .05,1"),
    "K": (
        "0,0 0,1|.95,0 0,.64|.34,.42 1,1",
        "0,0 0,1|.95,0 .05,.5 1,1",
        "0,0 0,1|0,m .3,m|.95,0 .3,m 1,1",
    ),
    "L": ("0,0 0,1 .95,1",),
    "M": (
        "0,1 0,0 .5,.62 1,0 1,1",
        "0,1 0,0 .06,0 .5,.45 .94,0 1,0 1,1",
        "0,1 0,0 .5,.9 1,0 1,1",
        "0,1 0,0 .1,0 .5,.6 .9,0 1,0 1,1",
    ),
    "N": ("0,1 0,0 1,1 1,0", "0,1 0,0 .08,0 .92,1 1,1 1,0", "0,0 0,1|0,.1 1,.84|1,0 1,1"),
    "O": (RING, RING, RING, OVAL),
    "P": (BOWL, "0,1 0,0 1,0r 1,mr 0,m", "0,1 0,0 1,0R 1,.58R 0,.58"),
    "Q": (
        f"{RING}|.52,.7 1.08,1.02",
        "0,0r .94,0r .94,.94r 0,.94r z|.5,.68 1,1",
        "0,0r 1,0r 1,.88r 0,.88r z|.5,.72 .78,1.04",
    ),
    "R": (
        f"{BOWL}|.5,.54 1,1",
        "0,1 0,0 1,0r 1,mr 0,m|.42,m 1,1",
        "0,1 0,0 1,0r 1,mr 0,m|.62,m 1,1",
        "0,1 0,0 1,0r 1,mr 0,m|.3,m .96,mr .96,1",
    ),
    "S": (
        "1,.2 1,0r 0,0r 0,.4r 1,.56r 1,1r 0,1r 0,.8",
        "1,.18 1,0r 0,0r 0,mr 1,mr 1,1r 0,1r 0,.82",
        ".95,.14 .85,0r .04,0r .04,.36r 1,.6r 1,1r .1,1r 0,.84",
        ".9,0 0,0R 0,.42R 1,.54R 1,1R .05,1",
    ),
    "T": ("0,0 1,0|.5,0 .5,1",),
    "U": ("0,0 0,1r 1,1r 1,0",),
    "V": ("0,0 .5,1 1,0", "0,0 .42,1 .58,1 1,0", "0,0 .46,1 .54,1 1,0", "0,0 0,.4 .5,1 1,.4 1,0"),
    "W": (
        "0,0 .22,1 .5,.1 .78,1 1,0",
        "0,0 .18,1 .5,.38 .82,1 1,0",
        "0,0 0,1 .5,.45 1,1 1,0",
        "0,0 .1,1 .5,.5 .9,1 1,0",
        "0,0 .24,1 .5,0 .76,1 1,0",
    ),
    "X": ("0,0 1,1|1,0 0,1",),
    "Y": ("0,0 .5,.54 1,0|.5,.54 .5,1", "0,0 .5,.44 1,0|.5,.44 .5,1", "0,0 .5,.62 1,0|.5,.62 .5,1"),
    "Z": ("0,0 1,0 0,1 1,1", ".03,0 1,0 1,.08 0,.92 0,1 1,1"),
}

Point = tuple[float, float]


@dataclass(frozen=True)
class StrokeFace:
    number: int
    radius: float  # Of a rounded corner, as a fraction of the character's width.
    tallness: float  # How much further up or down a corner's curve reaches than across.
    bulge: float  # The weight of a curve's middle point: 0 cuts the corner off, and 0.71 makes a circle.
    waist: float
    has_square_ends: bool


@cache
def stroke_face(number: int) -> StrokeFace:
    dice = Random(f"strokes {number}")
    bulge = 0.05 if dice.random() < 0.06 else dice.uniform(0.65, 1)
    radius = dice.uniform(0.24, 0.62) * (0.6 if bulge < 0.1 else 1)
    return StrokeFace(number, radius, dice.uniform(0.9, 1.35), bulge, dice.uniform(0.44, 0.52), dice.random() < 0.55)


def rounded_corner(face: StrokeFace, corner: list[Point], reach: float) -> list[Point]:
    """A rational Bezier curve in the place of the middle one of three points."""
    x, y = corner[1]
    ends = []
    for to_x, to_y in (corner[0], corner[2]):
        share = min(0.5, reach / math.hypot(to_x - x, (to_y - y) / face.tallness))
        ends.append((x + (to_x - x) * share, y + (to_y - y) * share))
    curve = []
    for t in (0, 0.17, 0.33, 0.5, 0.67, 0.83, 1):
        a, b, c = (1 - t) ** 2, 2 * t * (1 - t) * face.bulge, t**2
        total = a + b + c
        curve.append(
            ((a * ends[0][0] + b * x + c * ends[1][0]) / total, (a * ends[0][1] + b * y + c * ends[1][1]) / total)
        )
    return curve


def draw_stroke(image: Array, face: StrokeFace, stroke: str, thickness: int) -> None:
    height, width = (extent - thickness for extent in image.shape)
    half = thickness / 2
    words = stroke.replace("m", str(face.waist)).split()
    is_closed = words[-1] == "z"
    words = words[:-1] if is_closed else words
    units = [word.rstrip("rR").split(",") for word in words]
    points = [(half + float(x) * width - 0.5, half + float(y) * height - 0.5) for x, y in units]
    line: list[Point] = []
    for i, (word, (x, y)) in enumerate(zip(words, points, strict=True)):
        if word[-1] in "rR":
            reach = width * (face.radius if word[-1] == "r" else 0.75)
            line += rounded_corner(face, [points[i - 1], (x, y), points[(i + 1) % len(points)]], reach)
            continue
        line.append((x, y))
        neighbours = [points[j] for j in (i - 1, i + 1) if 0 <= j < len(points)]
        is_on_axis = any(x == other[0] or y == other[1] for other in neighbours)
        if face.has_square_ends and (is_on_axis or units[i][1] in ("0", "1")):
            image[max(0, round(y - half)) : round(y + half) + 1, max(0, round(x - half)) : round(x + half) + 1] = 255
    cv2.polylines(image, [(np.array(line) * 8).astype(np.int32)], is_closed, 255, thickness, cv2.LINE_8, 3)


def stroke_glyph(number: int, character: str, width: int, height: int, weight: float) -> Array:
    """Coverage from 0 to 255, cut to its ink across. `weight` is the strokes' thickness in pixels."""
    fine = 3
    drawn = "6" if character == "9" else character
    skeleton = Random(f"skeleton {number} {drawn}").choice(SKELETONS[drawn])
    thinning = 0.82 if character in "MW" else 1
    image: Array = np.zeros((height * fine, width * fine), np.uint8)
    for stroke in skeleton.split("|"):
        draw_stroke(image, stroke_face(number), stroke, round(weight * fine * thinning))
    image = cv2.resize(image[::-1, ::-1] if character == "9" else image, (width, height), interpolation=cv2.INTER_AREA)
    left, _, inked, _ = cv2.boundingRect(image)
    return image[:, left : left + inked]
