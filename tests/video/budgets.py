"""Runs `thimble detect` under a budget, and measures it from outside."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from colorimeter import detect_command

OVER_BUDGET = 3
CHANGE = "the stream changed later, which its first headers could not tell"


def ffmpeg_help(topic: str) -> str:
    return subprocess.run(["ffmpeg", "-hide_banner", "-h", topic], capture_output=True, text=True, check=True).stdout


def av1_encoder() -> str:
    """SVT-AV1 is quick even with many references, but FFmpeg 4 either lacks it or cannot set it up."""
    has_svt = "-svtav1-params" in ffmpeg_help("encoder=libsvtav1")
    return "libsvtav1 -preset 13 -svtav1-params lp=1" if has_svt else "libaom-av1 -usage realtime -cpu-used 8"


@dataclass
class Run:
    status: int
    lines: list[Any]
    log: str
    peak: float
    """In MiB, as all sizes here."""

    @property
    def frames(self) -> list[Any]:
        return [line for line in self.lines if "error" not in line]

    @property
    def named(self) -> list[float]:
        return [float(budget) for budget in re.findall(r"the smallest budget that works is ([\d.]+)M", self.log)]

    def stated(self, label: str) -> float:
        """A size that --stats or a refusal has printed."""
        number, unit = re.findall(rf"{label} +([\d.]+) ([KM])iB", self.log)[-1]
        return float(number) / (1024 if unit == "K" else 1)


class Runner:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.command = detect_command(folder)

    def run(self, budget: float | None, *arguments: object) -> Run:
        limit = [] if budget is None else ["--budget", f"{budget}M"]
        command = ["/usr/bin/time", "-o", "peak", "-qf", "%M", *self.command, *limit, *map(str, arguments)]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False, timeout=300)
        lines = [json.loads(line) for line in result.stdout.splitlines()]
        return Run(result.returncode, lines, result.stderr, int((self.folder / "peak").read_text()) / 1024)

    def first_named(self, *arguments: object) -> float:
        """The budget of the first refusal, as a user would read it."""
        refused = self.run(1, *arguments)
        assert refused.status == OVER_BUDGET and refused.named, refused.log
        return refused.named[0]

    def encode(self, name: str, size: str, frames: int, options: str = "") -> Path:
        command = f"ffmpeg -v error -nostdin -y -f lavfi -i testsrc2=s={size} -frames:v {frames} -threads 1"
        result = subprocess.run(
            [*command.split(), *options.split(), name], cwd=self.folder, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stderr
        return self.folder / name
