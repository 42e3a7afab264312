"""Measures from outside that `--budget` bounds the whole process, and that memory is shared and stays flat.

usage: budget_sweep.py [MODEL...]
"""

import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from PIL import Image
from product import CORPUS, THIMBLE, Tally, thimble

MIB = 1 << 20
OVER_BUDGET = 3
THREADS = "2"
BUS = CORPUS / "images" / "common" / "bus.jpg"
DETECTORS = (
    "yolov5n",
    "yolov5n-fp16",
    "yolov5n-int8-qdq",
    "yolov5n-dynamic",
    "yolov8n",
    "yolox-nano",
    "plate-detector-yolov5n",
)
MAX_PRIVATE_BYTES = 6 * MIB
MAX_GROWTH_BYTES = MIB // 16
EXIF_ORIENTATION = 0x0112


@dataclass
class Run:
    status: int
    peak_bytes: int
    output: str
    errors: str


def measure(model: Path, budget: int | None, *arguments: object) -> Run:
    """Runs `detect` under GNU time. Python's own figure for a child would include Python's peak."""
    with tempfile.NamedTemporaryFile("r") as report:
        command = ["/usr/bin/time", "-v", "-o", report.name, THIMBLE, "detect", "-m", model, "--threads", THREADS]
        command += [] if budget is None else ["--budget", str(budget)]
        result = subprocess.run([*map(str, [*command, *arguments])], capture_output=True, text=True, check=False)
        peak_kib = re.findall(r"Maximum resident set size \(kbytes\): (\d+)", report.read())[0]
    return Run(result.returncode, int(peak_kib) * 1024, result.stdout, result.stderr.strip())


def mib(size: float) -> str:
    return f"{size / MIB:.2f} MiB"


def named_budget(refusal: str) -> int | None:
    match = re.search(r"budget that works is (\d+(?:\.\d+)?)([KMG])", refusal)
    return int(float(match[1]) * 1024 ** ("KMG".index(match[2]) + 1)) if match else None


def make_pictures(folder: Path) -> dict[str, Path]:
    """The pictures that cost the most to decode, in their different ways."""
    bus = Image.open(BUS)
    turned = Image.Exif()
    turned[EXIF_ORIENTATION] = 6
    bus.resize((6000, 8000)).transpose(Image.Transpose.ROTATE_90).save(folder / "48mp-exif6.jpg", exif=turned)
    bus.resize((6000, 8000)).save(folder / "48mp.jpg")
    bus.resize((12000, 300)).save(folder / "wide.png", compress_level=1)
    bus.resize((3000, 4000)).save(folder / "12mp-progressive.jpg", progressive=True)
    return {path.name: path for path in sorted(folder.iterdir())}


def sweep(tally: Tally, model: Path, pictures: dict[str, Path], scratch: Path) -> None:
    refusal = measure(model, MIB, BUS)
    smallest = named_budget(refusal.errors)
    tally.check(refusal.status == OVER_BUDGET and smallest is not None, f"{model.name}, 1M", "is refused")
    if smallest is None:
        return

    for budget in (smallest, smallest + MIB // 2, smallest + 2 * MIB, smallest + 5 * MIB, 2 * smallest, 256 * MIB):
        run = measure(model, budget, BUS)
        subject = f"{model.name}, {mib(budget)}"
        tally.check(run.status == 0 and run.peak_bytes <= budget, subject, f"peak {mib(run.peak_bytes)} {run.errors}")
        if run.status == 0:
            plan = json.loads(
                thimble("plan", model, "--json", "--image", BUS, "--threads", THREADS, "--budget", budget)
            )
            share = plan["predicted_peak_bytes"] / run.peak_bytes
            tally.check(abs(share - 1) <= 0.1, subject, f"predicted {share:.3f} of that")

    ordinary = [path for name, path in pictures.items() if "progressive" not in name]
    loads: dict[str, list[object]] = {
        "large pictures": [*ordinary, BUS],
        "--save": ["--save", scratch / "saved", BUS, pictures["48mp-exif6.jpg"]],
        "--conf 0.001": ["--conf", 0.001, "--multi-label", BUS],
        "progressive": [pictures["12mp-progressive.jpg"]],
    }
    for name, arguments in loads.items():
        # Options can raise the smallest budget. A picture that cannot stream may be refused, but within the budget.
        budget = named_budget(measure(model, MIB, *arguments).errors) or smallest
        run = measure(model, budget, *arguments)
        is_answered = run.status == 0 or (name == "progressive" and "budget" in run.output + run.errors)
        finding = f"peak {mib(run.peak_bytes)} of {mib(budget)}, status {run.status}"
        tally.check(is_answered and run.peak_bytes <= budget, f"{model.name}, {name}", finding)


def proc_bytes(pid: int, key: str) -> int:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith(key))


@contextmanager
def detecting(model: Path, *arguments: object) -> Iterator[tuple[int, IO[bytes]]]:
    command = [THIMBLE, "detect", "-m", model, "--threads", THREADS, *arguments]
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        try:
            yield process.pid, process.stdout
        finally:
            process.kill()


def check_sharing(tally: Tally, packed: Path) -> None:
    with ExitStack() as stack:
        processes = [stack.enter_context(detecting(packed, *[BUS] * 200)) for _ in range(3)]
        for _, lines in processes * 2:
            lines.readline()
        private = max(proc_bytes(pid, "Private_") for pid, _ in processes)
    tally.check(0 < private <= MAX_PRIVATE_BYTES, "each of three processes", f"{mib(private)} private")


def mapped_file_bytes(pid: int) -> int:
    mappings = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    ranges = [fields[0].split("-") for fields in mappings if fields[4] != "0"]
    return sum(int(end, 16) - int(start, 16) for start, end in ranges)


def check_flatness(tally: Tally, model: Path) -> None:
    """The first half settles the heap; the second may add nothing.

    Pages of files come and go as the kernel likes, 64 KiB at a fault, so it is their mappings that must not grow. A
    reading can fall within the decoding of the next picture, so each half counts by the median of its last round.
    """
    mixed = [path for path in sorted((CORPUS / "images").rglob("*")) if path.suffix in (".jpg", ".png")][::2]
    # The surplus keeps the process alive until the last reading.
    with detecting(model, *(mixed * (1000 // len(mixed) + 2))) as (pid, lines):
        held = [proc_bytes(pid, "Anonymous:") + mapped_file_bytes(pid) for _ in range(1000) if lines.readline()]
    first, last = (statistics.median(half[-len(mixed) :]) for half in (held[:500], held[500:]))
    finding = f"{mib(first)} in the first half, {mib(last)} in the second"
    tally.check(len(held) == 1000 and last - first <= MAX_GROWTH_BYTES, "1,000 pictures", finding)


def check_headline(tally: Tally, model: Path, packed: Path) -> None:
    for form in (model, packed):
        for label, budget, limit in (("16M", 16 * MIB, 16 * MIB), ("no budget", None, 24 * MIB)):
            run = measure(form, budget, BUS)
            holds = run.status == 0 and run.peak_bytes <= limit
            tally.check(holds, f"{form.name}, {label}", f"peak {mib(run.peak_bytes)} {run.errors}")
    check_sharing(tally, packed)
    check_flatness(tally, packed)


def main() -> int:
    tally = Tally()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        pictures = make_pictures(scratch)
        for name in sys.argv[1:] or DETECTORS:
            # A file that was just written is cached in large folios, which is the worst case for a mapping.
            model = Path(shutil.copy(CORPUS / "models" / f"{name}.onnx", scratch))
            packed = model.with_suffix(".thimble")
            thimble("pack", model, "-o", packed)
            sweep(tally, model, pictures, scratch)
            sweep(tally, packed, pictures, scratch)
            if name == "yolov5n":
                check_headline(tally, model, packed)
    return tally.close()


if __name__ == "__main__":
    sys.exit(main())
