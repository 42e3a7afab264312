"""The two builds under comparison, and the models and pictures that they are given."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from product import CORPUS, ROOT

BUS = CORPUS / "images/common/bus.jpg"
PLATE_PICTURES = CORPUS / "images/plates"
CAR = ROOT / "examples/car.jpg"
BARRIER = ROOT / "examples/barrier.mp4"
YOLOV5 = CORPUS / "models/yolov5n.onnx"
PLATE_DETECTOR = ROOT / "models/plate-detector.onnx"
OTHER_PLATE_DETECTOR = CORPUS / "models/plate-detector-yolov5n.onnx"
OTHER_PLATE_READER = CORPUS / "models/plate-reader-cct-xs.onnx"


def all_models() -> list[Path]:
    """With those that are refused today, whose refusals must stay the same too."""
    return sorted(path for path in (CORPUS / "models").rglob("*") if path.is_file()) + sorted(
        ROOT.glob("models/*.onnx")
    )


class Outcome(NamedTuple):
    status: int
    output: str
    messages: str


@dataclass(frozen=True)
class Build:
    folder: Path

    def run(self, *command: object, **environment: str) -> Outcome:
        words = [str(word) for word in command]
        done = subprocess.run(words, capture_output=True, text=True, env=os.environ | environment, check=False)
        return Outcome(done.returncode, done.stdout, done.stderr.replace(str(self.folder), "BUILD").strip())

    def thimble(self, *words: object) -> Outcome:
        return self.run(self.folder / "thimble", *words)


class Builds(NamedTuple):
    old: Build
    new: Build
