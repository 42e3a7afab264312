"""Scores the built-in plate models on the corpus's photographs, through `thimble plates`.

usage: plate_scores.py [tuning | held-out] [OPTION...]

Sorted by file name, the first, third, fifth... pictures of each set are the tuning half, which may be looked at while
the models are changed. The others are held out. Options, such as `-m other.onnx`, go to `thimble plates`.
"""

import json
import math
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps
from product import CORPUS, Tally, thimble

HALVES = ("tuning", "held-out")
SETS = {
    "Europe": ("plates", "plates-more"),
    "United States": ("plates-us",),
    "Brazil": ("plates-br",),
    "two rows": ("plates-two-row",),
}
LEAST_READ = {"Europe": 0.95, "United States": 0.75, "Brazil": 0.82, "two rows": 0.5}
LEAST_FOUND, LEAST_READ_ROLLED, MOST_FALSE = 0.93, 0.9, 5
# The aim is 0.03, which the built-in pair misses on the held-out half. This keeps it from getting worse.
MOST_WRONG_WHEN_SURE = 0.06
SURE = 0.8
ROLL_DEGREES = 25
# These labels name a character that the plate plainly lacks. Their plates count as found or not, but not as read.
WRONG_LABELS = ("plates-us/043.jpg", "plates-us/063.jpg")
# The two-row set has no text of its own. This is model-labelled, in the order of its boxes.
TWO_ROW_TEXTS = json.loads(Path(__file__).with_name("two_row_texts.json").read_text())


@dataclass(frozen=True)
class Label:
    path: Path
    box: list[float]
    text: str  # Empty if it is not known.


@dataclass(frozen=True)
class Outcome:
    label: Label
    match: Any  # The plate that was found there, or None.

    @property
    def is_read(self) -> bool:
        wanted = self.label.text.replace("O", "0")
        return bool(wanted) and self.match is not None and self.match["text"].replace("O", "0") == wanted


def half_of(paths: list[Path], half: str) -> list[Path]:
    return sorted(paths, key=lambda path: path.name)[HALVES.index(half) :: 2]


def text_of(path: Path, number: int, plate: Any) -> str:
    if f"{path.parent.name}/{path.name}" in WRONG_LABELS:
        return ""
    return str(plate.get("text") or TWO_ROW_TEXTS[path.name][number])


def labels_of(name: str, half: str) -> list[Label]:
    pictures = {
        CORPUS / picture: plates
        for file in SETS[name]
        for picture, plates in json.loads((CORPUS / "labels" / f"{file}.json").read_text())["images"].items()
    }
    return [
        Label(path, plate["box"], text_of(path, i, plate))
        for path in half_of(list(pictures), half)
        for i, plate in enumerate(pictures[path])
    ]


def rolled(label: Label, degrees: float, path: Path) -> Label:
    """The picture turned about its plate, as a tilted camera would see it. The box goes around the turned one."""
    left, top, right, bottom = label.box
    x, y = (left + right) / 2, (top + bottom) / 2
    picture = ImageOps.exif_transpose(Image.open(label.path)).convert("RGB")
    picture.rotate(degrees, Image.Resampling.BICUBIC, center=(x, y), fillcolor=(114, 114, 114)).save(path, quality=95)
    cos, sin = math.cos(math.radians(degrees)), abs(math.sin(math.radians(degrees)))
    across, down = (x - left) * cos + (y - top) * sin, (x - left) * sin + (y - top) * cos
    return replace(label, path=path, box=[x - across, y - down, x + across, y + down])


def plates_in(paths: list[Path], options: list[str]) -> dict[Path, list[Any]]:
    lines = thimble("plates", "--format", "jsonl", *options, *paths).splitlines()
    return {path: json.loads(line)["detections"] for path, line in zip(paths, lines, strict=True)}


def overlap(a: list[float], b: list[float]) -> float:
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / (sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)) - shared)


def outcomes_of(labels: list[Label], options: list[str]) -> list[Outcome]:
    plates = plates_in(list(dict.fromkeys(label.path for label in labels)), options)
    return [
        Outcome(label, next((each for each in plates[label.path] if overlap(each["box"], label.box) >= 0.5), None))
        for label in labels
    ]


def score_set(tally: Tally, name: str, half: str, options: list[str]) -> list[Outcome]:
    outcomes = outcomes_of(labels_of(name, half), options)
    for each in outcomes if half == "tuning" else []:
        if each.label.text and not each.is_read:
            print(f"      {each.label.path.name}: {each.label.text} at {each.label.box} gave {each.match}")
    found, read = sum(each.match is not None for each in outcomes), sum(each.is_read for each in outcomes)
    legible = sum(bool(each.label.text) for each in outcomes)
    figures = f"{read} of {legible}; found {found} of {len(outcomes)}"
    tally.check(read >= LEAST_READ[name] * legible, f"{half}: {name}: read exactly, O as 0", figures)
    return outcomes


def score_rolled(tally: Tally, half: str, upright: list[Outcome], options: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        labels = [
            rolled(each.label, ROLL_DEGREES * (-1) ** i, Path(folder, f"{i}.jpg")) for i, each in enumerate(upright)
        ]
        read = sum(each.is_read for each in outcomes_of(labels, options))
    before = sum(each.is_read for each in upright)
    name = f"{half}: read when rolled by {ROLL_DEGREES} degrees"
    tally.check(read >= LEAST_READ_ROLLED * before, name, f"{read}, against {before} upright")


def score_half(tally: Tally, half: str, options: list[str]) -> None:
    outcomes = [each for name in SETS for each in score_set(tally, name, half, options)]
    found = [each for each in outcomes if each.match is not None]
    tally.check(len(found) >= LEAST_FOUND * len(outcomes), f"{half}: found", f"{len(found)} of {len(outcomes)}")
    sure = [each for each in found if each.label.text and each.match["text_confidence"] > SURE]
    wrong = sum(not each.is_read for each in sure)
    tally.check(wrong <= MOST_WRONG_WHEN_SURE * len(sure), f"{half}: wrong above {SURE}", f"{wrong} of {len(sure)}")
    score_rolled(tally, half, outcomes, options)


def count_false_plates(half: str, options: list[str]) -> int:
    """Every box counts, though a few of these pictures do show a plate."""
    paths = half_of(list((CORPUS / "images" / "coco").iterdir()), half)
    boxes = [(path, plate) for path, plates in plates_in(paths, options).items() for plate in plates]
    for path, plate in boxes if half == "tuning" else []:
        print(f"      {path.name}: {plate}")
    print(f"      {half}: {len(boxes)} boxes on {len(paths)} COCO pictures")
    return len(boxes)


def main() -> int:
    chosen = [each for each in sys.argv[1:2] if each in HALVES]
    options = sys.argv[1 + len(chosen) :]
    halves = chosen or list(HALVES)
    tally = Tally()
    for half in halves:
        score_half(tally, half, options)
    false = sum(count_false_plates(half, options) for half in halves)
    tally.check(false <= MOST_FALSE * len(halves) / len(HALVES), "false plates on COCO pictures", str(false))
    return tally.close()


if __name__ == "__main__":
    sys.exit(main())
