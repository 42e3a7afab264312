"""Whole training examples: scenes for the detector and crops for the reader, as a poor camera would give them."""

from random import Random

import cv2
import numpy as np

from training.clutter import background, draw_decoy, draw_patch, draw_vent
from training.paint import Array, Box, Pen, around, grey, log_uniform, pose, textured
from training.plate import invent_plate, mount
from training.vehicle import draw_vehicle, paintwork

SCENE_WIDTH, SCENE_HEIGHT = 544, 352
MOST_PLATES = 3
CROP_WIDTH, CROP_HEIGHT = 160, 48
# What thimble adds to each side of a box before it crops, as fractions of the box's width and height.
CROP_MARGIN = (0.05, 0.12)


def relight(dice: Random, image: Array) -> Array:
    height, width = image.shape[:2]
    light = textured(dice, width // 4, height // 4, (128, 128, 128), dice.uniform(0, 0.55), smooth=True)
    if dice.random() < 0.3:
        shadow = np.array([(dice.uniform(-1, 2) * width / 4, dice.uniform(-1, 2) * height / 4) for _ in range(3)])
        cv2.fillPoly(light, [shadow.astype(np.int32)], grey(dice, 50, 100), cv2.LINE_AA)
    image = cv2.multiply(image, cv2.resize(light, (width, height)), scale=1 / 128)
    if dice.random() < 0.15:
        glare: Array = np.zeros((12, 12, 3), np.uint8)
        glare[dice.randrange(12), dice.randrange(12)] = 255
        glare = cv2.resize(cv2.GaussianBlur(glare, (0, 0), 1) * 6, (width, height))
        image = cv2.addWeighted(image, 1, glare, dice.uniform(0.2, 0.7), 0)
    return image


def photograph(dice: Random, image: Array, blur: float) -> Array:
    """Light, lens, motion, sharpening, noise and compression. `blur` is the widest blur's deviation in pixels."""
    image = cv2.GaussianBlur(relight(dice, image), (0, 0), 0.3 + dice.random() ** 1.5 * blur)
    if dice.random() < 0.12:
        length = 1 + round(dice.uniform(1, 3) * blur)
        image = cv2.blur(image, dice.choice(((length, 1), (1, length))))
    if dice.random() < 0.3:
        amount = dice.uniform(0.3, 1.3)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (5, 5), 1.2), -amount, 0)
    if dice.random() < 0.5:
        noise = np.random.default_rng(dice.getrandbits(32)).integers(0, 256, image.shape, np.uint8)
        amount = dice.random() ** 2 * 0.14
        image = cv2.addWeighted(image, 1, noise, amount, -128 * amount)
    if dice.random() < 0.75:
        encoded = cv2.imencode(".jpg", image[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, dice.randint(25, 95)))[1]
        image = cv2.cvtColor(np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR)), cv2.COLOR_BGR2RGB)
    return image


def overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def draw_scene(dice: Random) -> tuple[Array, list[Box]]:
    # A smaller scene that is then enlarged stands for a small picture letterboxed to the network's size.
    zoom = dice.choice((1, 1, dice.uniform(1, 1.9)))
    width, height = int(SCENE_WIDTH / zoom), int(SCENE_HEIGHT / zoom)
    image = background(dice, width, height)
    count = dice.choice((0, 1, 1, 2, 2, MOST_PLATES))
    for _ in range(dice.randint(1, 6) if count else dice.randint(5, 12)):
        draw_decoy(dice, image)
    placed = []
    for scale in sorted(log_uniform(dice, 62, 1000 / count) / zoom**0.7 for _ in range(count)):
        x = width / 2 + dice.uniform(-1, 1) * max(10, width / 2 - 10 - scale * 0.24)
        pen = Pen(dice, image, pose(dice, x, dice.uniform(0.12, 0.88) * height, scale))
        draw_vehicle(pen)
        placed.append(pen)
    for _ in range(dice.randint(0, 2)):
        draw_decoy(dice, image)
    boxes: list[Box] = []
    for pen in reversed(placed):
        plate = invent_plate(dice)
        box = pen.bounds(plate.box)
        if dice.random() < 0.93 and not any(overlap(pen.bounds(around(0, 0, 0.6, 0.25)), each) for each in boxes):
            mount(pen, plate)
            boxes.append(box)
    image = cv2.resize(photograph(dice, image, blur=0.8), (SCENE_WIDTH, SCENE_HEIGHT))
    if dice.random() < 0.15:  # The letterbox's padding.
        edge = int(min([dice.uniform(0, 90), *(box[1] * zoom for box in boxes)]))
        image[: max(0, edge)] = 114
    x, y = SCENE_WIDTH / width, SCENE_HEIGHT / height
    return image, [(left * x, top * y, right * x, bottom * y) for left, top, right, bottom in boxes]


def draw_crop(dice: Random) -> tuple[Array, str]:
    plate = invent_plate(dice)
    scale = log_uniform(dice, 125, 480) * (0.52 / (2 * plate.box[2])) ** 0.7
    width, height = int(scale * (plate.box[2] * 3 + 0.05)), int(scale * (plate.box[3] * 3 + 0.16))
    image = textured(dice, width, height, paintwork(dice), dice.uniform(0, 0.7), smooth=dice.random() < 0.6)
    pen = Pen(dice, image, pose(dice, width / 2, height / 2, scale))
    text = plate.text
    if dice.random() < 0.97:
        mount(pen, plate)
    else:  # A false detection must read as nothing.
        dice.choice((draw_vent, draw_patch))(Pen(dice, image, pen.view @ np.diag([0.5, 0.5, 1])))
        text = ""
    image = photograph(dice, image, blur=scale * plate.box[2] / 68)
    left, top, right, bottom = pen.bounds(plate.box)
    margins = [
        (CROP_MARGIN[side % 2] + dice.uniform(-1, 1) * (0.06, 0.17)[side % 2]) * (right - left, bottom - top)[side % 2]
        for side in range(4)
    ]
    rows = slice(max(0, round(top - margins[1])), round(bottom + margins[3]))
    columns = slice(max(0, round(left - margins[0])), round(right + margins[2]))
    return cv2.resize(image[rows, columns], (CROP_WIDTH, CROP_HEIGHT)), text
