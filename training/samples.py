"""Draws examples/car.jpg and examples/barrier.mp4, which the demo, the manual and the tests read. Needs ffmpeg."""

import subprocess
from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from training.paint import Array, Pen, around, corners, textured
from training.plate import Plate, draw_band, draw_registration, draw_two_rows, mount
from training.vehicle import draw_vehicle

WIDTH, HEIGHT, FRAMES_PER_SECOND = 640, 360, 10
SPRITE_BOX = (-1.5, -1.9, 1.5, 0.9)  # Metres around the plate.
SPRITE_SCALE = 400


@dataclass
class Passage:
    registration: str  # Empty for a plate of two rows, which the built-in reader leaves unread.
    seed: int
    path: list[tuple[float, float, float, float]]  # Seconds, the plate's x and y, and pixels to the metre.


PASSAGES = (
    Passage("TH 482 MB", 3, [(0, 300, 120, 110), (2, 330, 250, 260), (3, 350, 520, 380)]),
    # It waits at the barrier, and the next one is close behind.
    Passage("KX 7351 R", 8, [(3.2, 330, 120, 110), (4.5, 320, 240, 250), (7.5, 320, 240, 250), (8.3, 300, 520, 380)]),
    Passage("59 ZEN 64", 5, [(7.6, 330, 120, 110), (9, 320, 240, 250), (10, 300, 520, 380)]),
    # Two cross the view at once, in opposite directions.
    Passage("WL 396 PA", 14, [(11, -200, 110, 170), (14, 840, 110, 170)]),
    Passage("C 2874 HY", 21, [(11.3, 840, 310, 170), (14.3, -200, 310, 170)]),
    Passage("", 11, [(16, 300, 120, 130), (18, 330, 250, 260), (19, 350, 520, 380)]),
)


def plate_for(passage: Passage) -> Plate:
    width, height = (0.52, 0.112) if passage.registration else (0.32, 0.2)
    columns, rows = int(width * 580), int(height * 580)
    pen = Pen(Random(passage.seed), np.full((rows, columns, 3), 235, np.uint8))
    ink = (25, 25, 30)
    if passage.registration:
        draw_band(pen, (0, 0, 26, rows), ink)
        draw_registration(pen, (32, 6, columns - 8, rows - 6), passage.registration, ink)
    else:
        draw_two_rows(pen, ink)
    return Plate(cv2.cvtColor(pen.image, cv2.COLOR_RGB2RGBA), around(0, 0, width, height), passage.registration)


def view_at(x: float, y: float, scale: float) -> Array:
    return np.array([[scale, 0, x], [0, scale, y], [0, 0, 1.0]])


def sprite_of(passage: Passage) -> Array:
    """The vehicle with an alpha channel, found by drawing it on black and on white."""
    left, top, right, bottom = (round(each * SPRITE_SCALE) for each in SPRITE_BOX)
    black, white = (np.full((bottom - top, right - left, 3), level, np.uint8) for level in (0, 255))
    for ground in (black, white):
        pen = Pen(Random(passage.seed), ground, view_at(-left, -top, SPRITE_SCALE))
        draw_vehicle(pen)
        mount(pen, plate_for(passage))
    return np.dstack([black, 255 - cv2.absdiff(white, black)[..., 0]])


def road(width: int, height: int) -> Array:
    dice = Random(2)
    pen = Pen(dice, textured(dice, width, height, (90, 125, 70), 0.4), np.diag([width, height, 1.0]))
    pen.fill(corners((0, 0, 1, 0.16)), (165, 195, 230), 0.15, smooth=True)
    pen.fill(np.array([(0.35, 0.16), (0.65, 0.16), (1.25, 1), (-0.25, 1)]), (110, 110, 114), 0.1, smooth=True)
    return pen.image


def write_video(path: str) -> None:
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{WIDTH}x{HEIGHT}", "-r", str(FRAMES_PER_SECOND), "-i", "-"]
    command = ["ffmpeg", "-v", "error", "-y", *source, "-c:v", "libx264", "-crf", "29", "-pix_fmt", "yuv420p", path]
    ground, sprites = road(WIDTH, HEIGHT), [sprite_of(each) for each in PASSAGES]
    frames = []
    for frame in range(int(PASSAGES[-1].path[-1][0] * FRAMES_PER_SECOND)):
        seconds = frame / FRAMES_PER_SECOND
        views = []
        for number, passage in enumerate(PASSAGES):
            times, *tracks = zip(*passage.path, strict=True)
            if times[0] <= seconds <= times[-1]:
                x, y, scale = (float(np.interp(seconds, times, each)) for each in tracks)
                views.append((scale, -y, x, number))
        image = ground.copy()
        for scale, above, x, number in sorted(views):
            Pen(Random(0), image, view_at(x, -above, scale)).paste(SPRITE_BOX, sprites[number])
        frames.append(image.tobytes())
    subprocess.run(command, input=b"".join(frames), check=True)


def write_picture(path: str) -> None:
    pen = Pen(Random(0), road(960, 640), view_at(480, 490, 290))
    pen.paste(SPRITE_BOX, sprite_of(PASSAGES[4]))
    cv2.imwrite(path, cv2.GaussianBlur(pen.image, (0, 0), 0.6)[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 85))


if __name__ == "__main__":
    write_picture("examples/car.jpg")
    write_video("examples/barrier.mp4")
