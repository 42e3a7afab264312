"""Scores the built-in plate models on the corpus's photographs, through `thimble plates`.

usage: plate_scores.py [tuning | held-out] [OPTION...]

Sorted by file name, the first, third, fifth... pictures are the tuning half, which may be looked at while the models
are changed. The others are held out. Options, such as `-m other.onnx`, go to `thimble plates`.
"""

import json
import sys
from pathlib import Path
from typing import Any

from product import CORPUS, Tally, thimble

HALVES = ("tuning", "held-out")
LEAST_FOUND, LEAST_READ, MOST_FALSE = 0.85, 0.70, 5


def half_of(paths: list[Path], half: str) -> list[Path]:
    return sorted(paths, key=lambda path: path.name)[HALVES.index(half) :: 2]


def plates_in(paths: list[Path], options: list[str]) -> list[list[Any]]:
    lines = thimble("plates", "--format", "jsonl", *options, *paths).splitlines()
    return [json.loads(line)["detections"] for line in lines]


def overlap(a: list[float], b: list[float]) -> float:
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / (sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)) - shared)


def score_photographs(tally: Tally, half: str, options: list[str]) -> None:
    labels = {
        CORPUS / name: plates[0]
        for file in ("plates.json", "plates-more.json")
        for name, plates in json.loads((CORPUS / "labels" / file).read_text())["images"].items()
    }
    paths = half_of(list(labels), half)
    found = read = others = 0
    for path, plates in zip(paths, plates_in(paths, options), strict=True):
        label = labels[path]
        match = next((each for each in plates if overlap(each["box"], label["box"]) >= 0.5), None)
        is_read = match is not None and match["text"].replace("O", "0") == label["text"].replace("O", "0")
        found += match is not None
        read += is_read
        others += len(plates) - (match is not None)
        if half == "tuning" and not is_read:
            print(f"      {path.name}: {label['text']} at {label['box']} gave {match or plates}")
    count = len(paths)
    tally.check(found >= LEAST_FOUND * count, f"{half}: found", f"{found} of {count}, and {others} other boxes")
    tally.check(read >= LEAST_READ * count, f"{half}: read exactly, O as 0", f"{read} of {count}")


def count_false_plates(half: str, options: list[str]) -> int:
    """Every box counts, though a few of these pictures do show a plate."""
    paths = half_of(list((CORPUS / "images" / "coco").iterdir()), half)
    results = zip(paths, plates_in(paths, options), strict=True)
    boxes = [(path, plate) for path, plates in results for plate in plates]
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
        score_photographs(tally, half, options)
    false = sum(count_false_plates(half, options) for half in halves)
    tally.check(false <= MOST_FALSE * len(halves) / len(HALVES), "false plates on COCO pictures", str(false))
    return tally.close()


if __name__ == "__main__":
    sys.exit(main())
