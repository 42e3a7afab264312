"""Draws a yard with vehicles on it, as a camera at a barrier sees one."""

import functools
import subprocess
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

RATE = 10
SIZE = (640, 360)
FONTS = Path(matplotlib.get_data_path()) / "fonts/ttf"
LISTED, STRANGER = "TH482MB", "KX7351R"
# In a vehicle's drawing.
PLATE_WIDTH, PLATE_CENTRE = 260, (450, 520)


@functools.cache
def drawing_of(text: str, lettering: str) -> Any:
    """With no text, the plate's characters are smeared with mud."""
    picture = Image.new("RGBA", (900, 720))
    pen = ImageDraw.Draw(picture)
    paint = (40, 70, 130) if text == LISTED else (150, 45, 40)
    for left in (50, 730):
        pen.rounded_rectangle((left, 560, left + 120, 715), 20, (18, 18, 18))
    pen.polygon(((170, 10), (730, 10), (830, 270), (70, 270)), paint)
    pen.polygon(((195, 35), (705, 35), (780, 240), (120, 240)), (45, 55, 65))
    pen.rounded_rectangle((20, 255, 880, 630), 60, paint)
    pen.rounded_rectangle((270, 370, 630, 450), 16, (22, 22, 24))
    for left in (60, 680):
        pen.ellipse((left, 350, left + 160, 440), (225, 225, 205))
    font = ImageFont.truetype(str(FONTS / "DejaVuSansMono-Bold.ttf"), 52)
    pen.text((450, 310), lettering, (240, 240, 240), font, "mm")
    plate = Image.new("RGB", (PLATE_WIDTH, 58), (235, 235, 230))
    ImageDraw.Draw(plate).text((PLATE_WIDTH / 2 + 6, 29), text or "WM886BH", (15, 15, 15), font, "mm")
    if not text:
        plate = plate.resize((PLATE_WIDTH // 13, 2), Image.Resampling.BOX).resize(plate.size, Image.Resampling.NEAREST)
        plate = plate.filter(ImageFilter.GaussianBlur(2))
        ImageDraw.Draw(plate).rectangle((0, 0, PLATE_WIDTH - 1, 57), outline=(235, 235, 230), width=8)
    ImageDraw.Draw(plate).rectangle((0, 0, 16, 58), (20, 50, 160))
    picture.paste(plate, (PLATE_CENTRE[0] - PLATE_WIDTH // 2, PLATE_CENTRE[1] - 29))
    return np.asarray(picture)


@dataclass(frozen=True)
class Vehicle:
    text: str
    nearness: float  # 0 is far off, 1 at the barrier, and 1.6 past the camera.
    across: float = 0.5
    lettering: str = ""
    scale: float = 1

    def draw(self, frame: Any) -> None:
        height, width = frame.shape[:2]
        plate_width = 0.075 * 2.6**self.nearness * self.scale
        zoom = plate_width * width / PLATE_WIDTH
        x, y = self.across * width, (0.2 + 2.7 * plate_width / self.scale) * height
        whole = drawing_of(self.text, self.lettering)
        drawn = cv2.resize(whole, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        move = np.array([[1, 0, x - PLATE_CENTRE[0] * zoom], [0, 1, y - PLATE_CENTRE[1] * zoom]])
        layer = cv2.warpAffine(drawn, move, (width, height))
        cv2.copyTo(np.ascontiguousarray(layer[..., :3]), (layer[..., 3] > 200).astype(np.uint8), frame)


@dataclass(frozen=True)
class Lorry:
    """It is wider than the picture, and `left` is where its back is."""

    left: float

    def draw(self, frame: Any) -> None:
        height, width = frame.shape[:2]
        cv2.rectangle(frame, (int(self.left * width), 0), (int((self.left + 1.5) * width), height), (170, 165, 150), -1)


@dataclass(frozen=True)
class Clock:
    seconds: float

    def draw(self, frame: Any) -> None:
        zoom = frame.shape[1] / 640
        text = f"2027-03-31 12:{int(self.seconds) // 60:02}:{int(self.seconds) % 60:02}"
        cv2.rectangle(frame, (int(12 * zoom), int(10 * zoom)), (int(222 * zoom), int(36 * zoom)), (240, 240, 240), -1)
        cv2.putText(frame, text, (int(16 * zoom), int(29 * zoom)), 0, 0.55 * zoom, (10, 10, 10), round(2 * zoom))


# So many seconds, and what is in the yard at each part of the way through them, from 0 to 1.
Shot = tuple[float, Callable[[float], list[Any]]]


def empty(seconds: float) -> Shot:
    return seconds, lambda _: []


def drive(text: str, seconds: float, start: float, end: float, **looks: Any) -> Shot:
    return seconds, lambda part: [Vehicle(text, start + (end - start) * part, **looks)]


def passing(text: str) -> list[Shot]:
    return [drive(text, 2, 0, 1.6), empty(0.5)]


def frames_of(
    shots: Iterable[Shot], size: tuple[int, int] = SIZE, rate: int = RATE, has_clock: bool = False
) -> Iterator[Any]:
    random = np.random.default_rng(0)
    ground = cv2.resize(random.normal(105, 9, (18, 32, 1)).repeat(3, 2), size, interpolation=cv2.INTER_CUBIC)
    ground[: size[1] // 6] *= np.array((0.7, 1, 0.7))
    grain = random.normal(0, 3, (size[1] + 64, size[0] + 64, 1)).repeat(3, 2).astype(np.int8)
    yard, count = ground.astype(np.uint8), 0
    for seconds, things in shots:
        for index in range(round(seconds * rate)):
            frame = yard.copy()
            for thing in things((index + 1) / (seconds * rate)) + ([Clock(count / rate)] if has_clock else []):
                thing.draw(frame)
            top, left = random.integers(0, 64, 2)
            yield cv2.add(frame, grain[top : top + size[1], left : left + size[0]], dtype=cv2.CV_8U)
            count += 1


def film(path: Path, shots: Iterable[Shot], size: tuple[int, int] = SIZE, rate: int = RATE, **options: Any) -> Path:
    """As H.264 with one reference frame, or for a name that ends in .yuv, as raw I420."""
    source = f"-f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r {rate} -i -"
    rate_limit = f"-crf 23 -maxrate {2 * size[0] * size[1]} -bufsize {2 * size[0] * size[1]}"
    coding = "" if path.suffix == ".yuv" else f"-preset superfast -tune zerolatency -refs 1 -g {rate} {rate_limit}"
    command = [*f"ffmpeg -v error -y {source} -threads 1 -pix_fmt yuv420p {coding}".split(), str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
        assert encoder.stdin
        for frame in frames_of(shots, size, rate, **options):
            encoder.stdin.write(frame.tobytes())
    assert encoder.returncode == 0
    return path
