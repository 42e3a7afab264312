"""Prints the table of tight budgets in docs/performance.md."""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from product import CORPUS, ROOT, THIMBLE, thimble

BUS = CORPUS / "images" / "common" / "bus.jpg"
THREADS = ("--threads", "2")
FRAMES = 5
CALIBRATION_PICTURES = 24


@dataclass
class Samples:
    peak_kib: list[int] = field(default_factory=list)
    command_seconds: list[float] = field(default_factory=list)
    frame_seconds: list[float] = field(default_factory=list)
    cold_frame_seconds: list[float] = field(default_factory=list)


def evict(model: Path) -> None:
    """Drops all of the file from the page cache but the pages that a process has mapped."""
    with model.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def time_frames(command: list[str], folder: Path, evicted: Path | None) -> float:
    """The least time from a picture to its line. Each comes on a named pipe, so that the command waits for it."""
    pipes = [folder / f"pipe{index}" for index in range(FRAMES + 1)]
    for pipe in pipes:
        pipe.unlink(missing_ok=True)
        os.mkfifo(pipe)
    picture = BUS.read_bytes()
    seconds = []
    with subprocess.Popen([*command, *map(str, pipes)], stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        for pipe in pipes:
            with pipe.open("wb") as writing:
                if evicted is not None:
                    evict(evicted)
                start = time.perf_counter()
                writing.write(picture)
            assert json.loads(process.stdout.readline())["detections"]
            seconds.append(time.perf_counter() - start)
    return min(seconds[1:])


def take_turn(model: Path, budget: str | None, folder: Path, samples: Samples) -> None:
    command = [str(THIMBLE), "detect", "-m", str(model), *THREADS, *(["--budget", budget] if budget else [])]
    if budget and model.suffix == ".thimble":
        samples.cold_frame_seconds.append(time_frames(command, folder, model))
    samples.frame_seconds.append(time_frames(command, folder, None))
    start = time.perf_counter()
    timed = ["/usr/bin/time", "-f", "%M", "-o", str(folder / "peak"), *command, str(BUS)]
    subprocess.run(timed, check=True, stdout=subprocess.DEVNULL)
    samples.command_seconds.append(time.perf_counter() - start)
    samples.peak_kib.append(int((folder / "peak").read_text()))


def ratio(ours: list[float], free: list[float]) -> str:
    if not ours:
        return "-"
    each = [a / b for a, b in zip(ours, free, strict=True)]
    return f"{median(each):.2f} ({min(each):.2f} to {max(each):.2f})"


def measure(name: str, model: Path, budget: str, folder: Path, rounds: int) -> str:
    tight, free = Samples(), Samples()
    for _ in range(rounds):
        take_turn(model, None, folder, free)
        take_turn(model, budget, folder, tight)
    plan = json.loads(thimble("plan", model, "--json", "--image", BUS, *THREADS, "--budget", budget))
    cells = [
        name,
        f"{plan['smallest_budget_bytes'] / 2**20:g}M",
        budget,
        f"{max(tight.peak_kib) / 1024:.1f}",
        f"{plan['read_bytes'] / 2**20:.1f}",
        ratio(tight.command_seconds, free.command_seconds),
        ratio(tight.frame_seconds, free.frame_seconds),
        ratio(tight.cold_frame_seconds, free.frame_seconds),
    ]
    return f"| {' | '.join(cells)} |"


def packed(model: Path, folder: Path) -> Path:
    path = folder / f"{model.stem}.thimble"
    thimble("pack", model, "-o", path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/floor", description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--quantized", type=Path, help="the int8 YOLOv5n, if you have made it")
    options = parser.parse_args()
    models = CORPUS / "models"
    # The temporary folder is often in memory, where nothing can be evicted.
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as name:
        folder = Path(name)
        narrow = folder / "int8.onnx"
        if options.quantized:
            shutil.copy(options.quantized, narrow)
        else:
            pictures = sorted((CORPUS / "images" / "coco").glob("*.jpg"))[:CALIBRATION_PICTURES]
            thimble("quantize", models / "yolov5n.onnx", *pictures, "-o", narrow)
        print("| Model | Smallest | `--budget` | Peak, MiB | Read, MiB | Command | Picture | Picture, cold |")
        print("|---|--:|--:|--:|--:|--:|--:|--:|")
        for label, model, budget in (
            ("YOLOv5n, int8, ONNX", narrow, "8M"),
            ("YOLOv5n, float32, packed", packed(models / "yolov5n.onnx", folder), "10M"),
            ("YOLOv8n, float32, packed", packed(models / "yolov8n.onnx", folder), "12M"),
            ("YOLOv5n, int8, packed", packed(narrow, folder), "6M"),
        ):
            print(measure(label, model, budget, folder, options.rounds), flush=True)


if __name__ == "__main__":
    main()
