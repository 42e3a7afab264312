"""Whole pictures: scenes for the detector, and close views of one plate for the reader."""

from dataclasses import dataclass
from random import Random

import numpy as np

from training.camera import darken, photograph
from training.clutter import (
    background,
    draw_bars,
    draw_decoy,
    draw_loose_sticker,
    draw_patch,
    draw_row_of_things,
    draw_sign,
    draw_vent,
    draw_words,
)
from training.layouts import TWO_ROWS, invent_plate
from training.lettering import TRAINING_FACES
from training.paint import Array, Box, Pen, around, corners, log_uniform, pose, rounded, textured
from training.plate import mount
from training.vehicle import draw_car, draw_motorcycle, paintwork

SCENE_WIDTH, SCENE_HEIGHT = 544, 352
MOST_PLATES = 4
NIGHTS = 0.08
WORDLESS_DECOYS = (draw_vent, draw_patch, draw_bars, draw_row_of_things)
WORDED_DECOYS = (draw_sign, draw_sign, draw_loose_sticker, draw_loose_sticker, draw_words)


@dataclass
class Picture:
    image: Array  # RGB
    corners: Array  # [plate, corner, x y], clockwise from the top left of the text.
    rows: list[tuple[str, str]]


def overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def draw_scene(dice: Random, faces: range = TRAINING_FACES) -> Picture:
    image = background(dice, SCENE_WIDTH, SCENE_HEIGHT)
    count = dice.choice((0, 0, 1, 1, 1, 2, 2, 3, 3, MOST_PLATES))
    for _ in range(dice.randint(3, 8) if count else dice.randint(10, 20)):
        draw_decoy(dice, image)
    placed: list[tuple[Pen, bool]] = []
    for scale in sorted((log_uniform(dice, 80, 1000 / count) for _ in range(count)), reverse=True):
        x = SCENE_WIDTH / 2 + dice.uniform(-1, 1) * max(10, SCENE_WIDTH / 2 - 20 - scale * 0.24)
        is_motorcycle = dice.random() < 0.1
        pen = Pen(
            dice, image, pose(dice, x, dice.uniform(0.15, 0.88) * SCENE_HEIGHT, scale * (1 + 0.4 * is_motorcycle))
        )
        if any(overlap(pen.bounds((-0.8, -0.6, 0.8, 0.3)), each.bounds(around(0, 0, 0.55, 0.2))) for each, _ in placed):
            continue
        (draw_motorcycle if is_motorcycle else draw_car)(pen)
        placed.append((pen, is_motorcycle))
    for _ in range(dice.randint(0, 2)):
        draw_decoy(dice, image)
    is_night = dice.random() < NIGHTS
    if is_night:
        darken(dice, image)
    outlines, rows = [], []
    for pen, is_motorcycle in placed:
        if dice.random() < 0.94:
            plate = invent_plate(dice, faces, TWO_ROWS if is_motorcycle else None)
            mount(pen, plate)
            outlines.append(pen.project(corners(plate.box)))
            rows.append(plate.rows)
    return Picture(photograph(dice, image, 0.7, is_night), np.array(outlines, np.float32).reshape(-1, 4, 2), rows)


def draw_close_view(dice: Random, faces: range = TRAINING_FACES) -> Picture:
    plate = invent_plate(dice, faces)
    half_width, half_height = plate.box[2:]
    # From about seven pixels for each character to as many as the reader takes in.
    places = max(5.5, len(plate.rows[1]) + 1.3)
    plate_width = log_uniform(dice, 7.3 * places, 200)
    scale = plate_width / 2 / half_width
    width, height = int(plate_width * 1.75), int(scale * half_height * 3.9 + plate_width * 0.25)
    image = textured(dice, width, height, paintwork(dice), dice.uniform(0, 0.7), smooth=dice.random() < 0.6)
    pen = Pen(dice, image, pose(dice, width / 2, height / 2, scale, tilt=0.85))
    for _ in range(dice.randint(0, 2)):  # Trim.
        pen.bar(around(0, dice.uniform(-1.6, 1.6) * half_height, 1, dice.uniform(0.005, 0.06)), paintwork(dice))
    if dice.random() < 0.4:
        recess = around(0, 0, half_width * dice.uniform(2.1, 3.5), half_height * dice.uniform(2.2, 3.6))
        pen.fill(rounded(recess, 12, dice.uniform(-0.1, 0.1)), paintwork(dice))
    is_night = dice.random() < NIGHTS
    if is_night:
        darken(dice, image)
    rows = plate.rows
    kind = dice.random()
    if kind < 0.925:
        mount(pen, plate)
    else:  # A false detection must read as nothing, even one with words on it.
        decoy = dice.choice(WORDLESS_DECOYS if kind < 0.95 else WORDED_DECOYS)
        decoy(Pen(dice, image, pen.view @ np.diag([2 * half_width, 2 * half_width, 1])))
        rows = ("", "")
    image = photograph(dice, image, plate_width / places / 15.5, is_night)
    return Picture(image, pen.project(corners(plate.box))[None], [rows])
