"""Prints boxes and plates with every bit of their floats, which the command rounds. It runs once for each build.

Each line is a case's name, a tab and its answer. The arguments are the models to detect with.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

from two_builds import BUS, CAR, OTHER_PLATE_DETECTOR, OTHER_PLATE_READER, PLATE_PICTURES

import thimble

# So low that weak boxes are compared too, and so that the gated head leaves out less.
LOW_CONFIDENCE = 0.01


def boxes(model: Path) -> object:
    detector = thimble.Detector(model, confidence=LOW_CONFIDENCE, threads=2)
    return [
        (found.classes.tolist(), found.scores.tolist(), found.boxes.tolist()) for found in map(detector, (BUS, CAR))
    ]


def plates(detector: Path | None, reader: Path | None) -> object:
    read = thimble.PlateReader(detector=detector, reader=reader, threads=2)
    found = [plate for picture in sorted(PLATE_PICTURES.iterdir()) for plate in read(picture)]
    return [(plate.text, plate.text_confidence, plate.score, plate.box) for plate in found]


def report(name: str, find: Callable[[], object]) -> None:
    try:
        print(f"{name}\t{find()!r}")
    except thimble.Error:
        print(f"{name}\trefused")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for path in map(Path, sys.argv[1:]):
        report(path.name, partial(boxes, path))
    report("built-in plates", partial(plates, None, None))
    report("other plates", partial(plates, OTHER_PLATE_DETECTOR, OTHER_PLATE_READER))
