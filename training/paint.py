"""Colours, textures, and a pen that draws on a plane seen in perspective."""

import colorsys
import math
from functools import cache
from random import Random
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Colour = tuple[float, float, float]
Box = tuple[float, float, float, float]  # Left, top, right, bottom.

TEXTURE_SIDE = 640
TEXTURES = 96


def log_uniform(dice: Random, low: float, high: float) -> float:
    return math.exp(dice.uniform(math.log(low), math.log(high)))


def grey(dice: Random, low: float, high: float) -> Colour:
    level = dice.uniform(low, high)
    return (level * dice.uniform(0.96, 1), level * dice.uniform(0.97, 1), level * dice.uniform(0.94, 1))


def hue(dice: Random, saturation: float, value: float) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(dice.random(), saturation, value)
    return (red, green, blue)


def any_colour(dice: Random) -> Colour:
    return hue(dice, dice.random() ** 2.2, dice.uniform(10, 255))


def vivid(dice: Random) -> Colour:
    return hue(dice, dice.uniform(0.6, 1), dice.uniform(90, 240))


def shade(colour: Colour, factor: float) -> Colour:
    return (min(255, colour[0] * factor), min(255, colour[1] * factor), min(255, colour[2] * factor))


def contrasting(dice: Random, colour: Colour) -> Colour:
    if dice.random() < 0.25:
        return vivid(dice)
    return grey(dice, 0, 60) if sum(colour) > 360 else grey(dice, 190, 255)


def mix(a: Colour, b: Colour, share_of_b: float) -> Colour:
    red, green, blue = (x + (y - x) * share_of_b for x, y in zip(a, b, strict=True))
    return (red, green, blue)


def solid(width: int, height: int, colour: Colour, channels: int = 3) -> Array:
    return cv2.rectangle(np.empty((height, width, channels), np.uint8), (0, 0), (width, height), colour, -1)


def fractal_noise(dice: Random) -> Array:
    generator = np.random.default_rng(dice.getrandbits(32))
    roughness = dice.uniform(0.45, 1.1)
    stretch = dice.choice((1, 1, 1, 4, 12))
    total: Array = np.zeros((2, 2, 3), np.float32)
    for octave in range(2, 10):
        side = min(2**octave, TEXTURE_SIDE)
        shape = (side, max(2, side // stretch))
        total = cv2.resize(total, shape[::-1], interpolation=cv2.INTER_CUBIC)
        total = total + generator.standard_normal((*shape, 3), np.float32) * roughness**octave
    total = cv2.resize(total / total.std(), (TEXTURE_SIDE, TEXTURE_SIDE))
    if dice.random() < 0.4:
        total = np.tanh(total * dice.uniform(2, 6)) * 1.5
    levels: Array = np.clip(128 + 45 * total, 0, 255)
    return levels.astype(np.uint8)


def scattered_shapes(dice: Random) -> Array:
    """Leaves, gravel, twigs or crowds."""
    image = fractal_noise(dice)
    size = log_uniform(dice, 3, 24)
    has_twigs = dice.random() < 0.4
    for _ in range(min(4000, int(600_000 / size**2))):
        x, y = dice.randrange(TEXTURE_SIDE), dice.randrange(TEXTURE_SIDE)
        colour = (dice.randrange(256), dice.randrange(256), dice.randrange(256))
        if has_twigs:
            end = (int(x + dice.gauss(0, size)), int(y + dice.gauss(0, size * 2)))
            cv2.line(image, (x, y), end, colour, dice.randint(1, 3))
        else:
            axes = (int(size * log_uniform(dice, 0.3, 2)), int(size * dice.uniform(0.2, 1)))
            cv2.ellipse(image, (x, y), axes, dice.uniform(0, 180), 0, 360, colour, -1)
    return cv2.GaussianBlur(image, (3, 3), 0.6)


def lattice(dice: Random) -> Array:
    """Bricks, tiles, fences, shelves or windows."""
    image = fractal_noise(dice) // 2 + dice.randint(0, 127)
    width, height = int(log_uniform(dice, 5, 70)), int(log_uniform(dice, 5, 70))
    stagger, joint, variety = dice.choice((0, 0, width // 2)), dice.uniform(0.1, 0.6), dice.uniform(0, 70)
    level = 255 - float(image.mean()) + dice.uniform(-60, 60)
    for row, y in enumerate(range(0, TEXTURE_SIDE, height)):
        for x in range(-stagger * (row % 2), TEXTURE_SIDE, width):
            corner = (x + int(width * (1 - joint)), y + int(height * (1 - joint * 0.6)))
            cv2.rectangle(image, (x, y), corner, (level + dice.gauss(0, variety),) * 3, -1)
    turn = cv2.getRotationMatrix2D((320, 320), dice.choice((0, dice.gauss(0, 5), dice.uniform(0, 90))), 1)
    return cv2.warpAffine(image, turn, image.shape[:2], borderMode=cv2.BORDER_REFLECT)


@cache
def texture(number: int) -> Array:
    return (fractal_noise, fractal_noise, scattered_shapes, lattice)[number % 4](Random(f"texture {number}"))


def textured(dice: Random, width: int, height: int, colour: Colour, strength: float, smooth: bool = False) -> Array:
    """A patch of some texture around `colour`. A smooth one is enlarged, like the reflections in paintwork."""
    zoom = max(dice.uniform(2, 10) if smooth else dice.choice((1, 1, 2)), width / TEXTURE_SIDE, height / TEXTURE_SIDE)
    columns, rows = max(1, int(width / zoom)), max(1, int(height / zoom))
    x, y = dice.randint(0, TEXTURE_SIDE - columns), dice.randint(0, TEXTURE_SIDE - rows)
    source = texture(dice.randrange(TEXTURES // 4) * 4 if smooth else dice.randrange(TEXTURES))
    tint = dice.uniform(0, 0.3) * strength
    gains = [[strength * (0.3 + level / 200), dice.uniform(-tint, tint), dice.uniform(-tint, tint)] for level in colour]
    matrix = np.array([[*row, level - 128 * sum(row)] for row, level in zip(gains, colour, strict=True)], np.float32)
    return cv2.resize(cv2.transform(source[y : y + rows, x : x + columns], matrix), (width, height))


def corners(box: Box) -> Array:
    left, top, right, bottom = box
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], np.float32)


def around(x: float, y: float, width: float, height: float) -> Box:
    return (x - width / 2, y - height / 2, x + width / 2, y + height / 2)


@cache
def unit_outline(squareness: int) -> Array:
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False) + np.pi / 32
    circle = np.stack([np.cos(angles), np.sin(angles)], 1)
    outline: Array = np.sign(circle) * np.abs(circle) ** (2 / squareness)
    return outline


def rounded(box: Box, squareness: int = 2, taper: float = 0) -> Array:
    """An ellipse, which a greater `squareness` brings closer to its box. `taper` narrows the top."""
    left, top, right, bottom = box
    outline = unit_outline(squareness).copy()
    outline[:, 0] *= 1 + taper * (outline[:, 1] - 1) / 2
    return outline * ((right - left) / 2, (bottom - top) / 2) + ((left + right) / 2, (top + bottom) / 2)


def pose(dice: Random, x: float, y: float, scale: float, tilt: float = 1) -> Array:
    """A homography that puts a plane's origin at (x, y), with `scale` pixels to its unit."""
    roll = math.radians(dice.gauss(0, dice.choice((1.5, 1.5, 4, 9)) * tilt))
    shear = dice.gauss(0, dice.choice((0.03, 0.03, 0.18)) * tilt)
    squeeze = 1 - min(0.45, abs(dice.gauss(0, 0.18 * tilt)))
    flatten = 1 - min(0.3, abs(dice.gauss(0, 0.08 * tilt)))
    cos, sin = math.cos(roll), math.sin(roll)
    place = np.array([[scale * cos, -scale * sin, x], [scale * sin, scale * cos, y], [0, 0, 1]])
    depth = (dice.uniform(-0.6, 0.6) * (1.1 - squeeze) * tilt, dice.uniform(-0.1, 0.1) * tilt)
    view: Array = place @ np.array([[squeeze, shear, 0], [0, flatten, 0], [*depth, 1]])
    return view


class Pen:
    def __init__(self, dice: Random, image: Array, view: Array | None = None) -> None:
        self.dice = dice
        self.image = image
        self.is_flat = view is None
        self.view = np.eye(3) if view is None else view

    def project(self, points: Array) -> Array:
        projected: Array = cv2.perspectiveTransform(points[None].astype(np.float32), self.view)[0]
        return projected.clip(-4000, 4000)

    def bounds(self, box: Box) -> Box:
        points = self.project(corners(box))
        (left, top), (right, bottom) = points.min(0).tolist(), points.max(0).tolist()
        return (left, top, right, bottom)

    def visible_part(self, points: Array) -> tuple[Array, int, int]:
        x, y, width, height = cv2.boundingRect(points)
        left, top = max(0, x - 1), max(0, y - 1)
        return self.image[top : max(0, y + height + 1), left : max(0, x + width + 1)], left, top

    def fill(self, outline: Array, colour: Colour, strength: float = 0, smooth: bool = False) -> None:
        points = self.project(outline) - 0.5
        cv2.fillPoly(self.image, [(points * 16).astype(np.int32)], colour, cv2.LINE_AA, 4)
        if strength == 0:
            return
        part, left, top = self.visible_part(points)
        if part.size > 100:
            mask = np.zeros(part.shape[:2], np.uint8)
            cv2.fillPoly(mask, [np.rint(points - (left, top)).astype(np.int32)], 1)
            cv2.copyTo(textured(self.dice, part.shape[1], part.shape[0], colour, strength, smooth), mask, part)

    def bar(self, box: Box, colour: Colour) -> None:
        self.fill(corners(box), colour)

    def paste(self, box: Box, picture: Array) -> None:
        """Lays a picture with an alpha channel over the box."""
        points = self.project(corners(box))
        part, left, top = self.visible_part(points)
        if part.size == 0:
            return
        width, height = (max(2, int(0.9 * math.dist(points[0], points[i]))) for i in (1, 3))
        while picture.shape[1] > 2 * width and picture.shape[0] > 2 * height:
            picture = cv2.pyrDown(picture)
        source = corners((0, 0, picture.shape[1], picture.shape[0])) - 0.5
        warp = cv2.getPerspectiveTransform(source, (points - (left + 0.5, top + 0.5)).astype(np.float32))
        warped = cv2.warpPerspective(picture, warp, part.shape[1::-1])
        alpha = warped[..., 3].astype(np.float32) / 255
        part[:] = cv2.blendLinear(cv2.cvtColor(warped, cv2.COLOR_RGBA2RGB), part, alpha, 1 - alpha)

    def ink(self, box: Box, coverage: Array, colour: Colour) -> None:
        left, top, right, bottom = (round(each) for each in box)
        part = self.image[top:bottom, left:right]
        if self.is_flat and part.size > 0 and part.shape[:2] == (bottom - top, right - left):  # Much quicker.
            if coverage.shape[0] > 2 * part.shape[0]:
                coverage = cv2.pyrDown(coverage)
            alpha = cv2.resize(coverage, part.shape[1::-1]) * np.float32(1 / 255)
            part[:] = cv2.blendLinear(solid(part.shape[1], part.shape[0], colour), part, alpha, 1 - alpha)
            return
        picture = solid(coverage.shape[1], coverage.shape[0], colour, channels=4)
        picture[..., 3] = coverage
        self.paste(box, picture)

    def write(self, box: Box, coverage: Array, colour: Colour) -> None:
        """Centres lettering in the box, nearly in its own proportions."""
        left, top, right, bottom = box
        aspect = coverage.shape[1] / coverage.shape[0] * self.dice.uniform(0.75, 1.2)
        height = min(bottom - top, (right - left) / aspect * 1.3)
        width = min(right - left, height * aspect)
        self.ink(around((left + right) / 2, (top + bottom) / 2, width, height), coverage, colour)
