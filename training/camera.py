"""What light, weather and a poor camera do to a drawn scene."""

import math
from functools import cache
from random import Random

import cv2
import numpy as np

from training.paint import Array, grey, textured

NOISE_SIDE = 1024


@cache
def noise() -> Array:
    generator = np.random.default_rng(0)
    levels = generator.normal(128, 32, (NOISE_SIDE, NOISE_SIDE, 1)) + generator.normal(
        0, 16, (NOISE_SIDE, NOISE_SIDE, 3)
    )
    return levels.clip(0, 255).astype(np.uint8)


def relight(dice: Random, image: Array) -> Array:
    height, width = image.shape[:2]
    light = textured(dice, width // 4, height // 4, (128, 128, 128), dice.uniform(0, 0.5), smooth=True)
    if dice.random() < 0.25:
        shadow = np.array([(dice.uniform(-1, 2) * width / 4, dice.uniform(-1, 2) * height / 4) for _ in range(3)])
        cv2.fillPoly(light, [shadow.astype(np.int32)], grey(dice, 45, 100), cv2.LINE_AA)
    exposure = dice.choices((1, dice.uniform(0.3, 0.7), dice.uniform(1.1, 1.6)), (6, 2, 2))[0]
    image = cv2.multiply(image, cv2.resize(light, (width, height)), scale=exposure / 128)
    if dice.random() < 0.12:
        glare: Array = np.zeros((12, 12, 3), np.uint8)
        glare[dice.randrange(12), dice.randrange(12)] = 255
        glare = cv2.resize(cv2.GaussianBlur(glare, (0, 0), 1) * 6, (width, height))
        image = cv2.addWeighted(image, 1, glare, dice.uniform(0.2, 0.7), 0)
    if dice.random() < 0.25:  # Haze, or a dirty lens.
        veil = dice.uniform(0.1, 0.55)
        image = cv2.convertScaleAbs(image, alpha=1 - veil, beta=veil * dice.uniform(50, 200))
    return image


def darken(dice: Random, image: Array) -> None:
    """Night. Plates throw light back, so they are mounted after this."""
    image[:] = cv2.convertScaleAbs(image, alpha=dice.uniform(0.08, 0.45))


def rain(dice: Random, image: Array) -> Array:
    height, width = image.shape[:2]
    streaks = np.zeros_like(image)
    slant, length = dice.uniform(-0.4, 0.4), dice.uniform(6, 30)
    for _ in range(round(width * height * dice.uniform(0.02, 0.05) / length / 2)):
        x, y = dice.randrange(width), dice.randrange(height)
        cv2.line(streaks, (x, y), (int(x + slant * length), int(y + length)), (dice.uniform(20, 90),) * 3)
    return cv2.add(image, streaks)


def smear(dice: Random, image: Array, length: float) -> Array:
    side = 2 * math.ceil(length / 2) + 1
    angle = dice.choice((dice.gauss(0, 0.3), dice.uniform(0, math.pi)))
    kernel = np.zeros((side, side), np.float32)
    for t in np.linspace(-length / 2, length / 2, 2 * side):
        kernel[round(side // 2 + t * math.sin(angle)), round(side // 2 + t * math.cos(angle))] += 0.5 / side
    return cv2.filter2D(image, -1, kernel)


def photograph(dice: Random, image: Array, blur: float, is_night: bool = False) -> Array:
    """Light, rain, lens, motion, sharpening, noise and compression. `blur` is the widest blur's deviation in pixels."""
    height, width = image.shape[:2]
    image = relight(dice, image)
    if dice.random() < 0.04:
        image = rain(dice, image)
    if is_night:  # What is bright blooms.
        image = cv2.addWeighted(image, 1, cv2.blur(image, (round(3 + 5 * blur),) * 2), dice.uniform(0.1, 0.6), 0)
    if dice.random() < (0.5 if is_night else 0.03):  # Infrared, to which red paint is bright.
        red = dice.uniform(0.3, 0.8)
        image = cv2.transform(image, np.array([[red, (1 - red) * 0.7, (1 - red) * 0.3]] * 3))
    if dice.random() < 0.12:
        image = smear(dice, image, dice.uniform(1.5, 3.8) * blur)
        blur /= 2
    image = cv2.GaussianBlur(image, (0, 0), 0.3 + dice.random() ** 1.5 * blur)
    if dice.random() < 0.4:
        amount = dice.uniform(0.3, 1.6)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (5, 5), 1.2), -amount, 0)
    if dice.random() < 0.5 or is_night:
        x, y = dice.randint(0, NOISE_SIDE - width), dice.randint(0, NOISE_SIDE - height)
        amount = dice.random() ** 2 * 0.2
        image = cv2.addWeighted(image, 1, noise()[y : y + height, x : x + width], amount, -128 * amount)
    if dice.random() < 0.8:
        encoded = cv2.imencode(
            ".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), (cv2.IMWRITE_JPEG_QUALITY, dice.randint(22, 95))
        )[1]
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
    return image
