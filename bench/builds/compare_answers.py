"""Both builds must give the same bits, and refuse the same things in the same words.

No case has a budget: the size of the code would then choose the plan, and with it the last bits.
"""

import hashlib
import os
import sys
import tempfile
from pathlib import Path

from product import Tally
from seeded_inputs import write_seeded_inputs
from two_builds import BARRIER, BUS, PLATE_DETECTOR, PLATE_PICTURES, Build, Builds, Outcome


def first_difference(old: str, new: str) -> str:
    same = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    start = max(same - 40, 0)
    return f"\n        old: {old[start : start + 160]!r}\n        new: {new[start : start + 160]!r}"


def judge(tally: Tally, subject: str, old: Outcome, new: Outcome) -> None:
    if old.status != new.status:
        tally.check(False, subject, f"status {old.status} became {new.status}: {new.messages or old.messages}")
    elif old.output != new.output:
        tally.check(False, subject, "the results differ" + first_difference(old.output, new.output))
    elif old.messages != new.messages:
        kind = "identical, but the warnings differ" if old.status == 0 else "the refusals differ"
        tally.check(old.status == 0, subject, kind + first_difference(old.messages, new.messages))
    else:
        tally.check(old.status >= 0, subject, "identical" if old.status == 0 else f"both end with status {old.status}")


def run_tensors(build: Build, model: Path, inputs: list[str]) -> Outcome:
    """Its output is a digest of each file that is written."""
    with tempfile.TemporaryDirectory() as folder:
        outcome = build.thimble("run", model, *inputs, "--output", folder, "--threads=2")
        files = sorted(Path(folder).iterdir())
        return outcome._replace(
            output=str([(file.name, hashlib.sha256(file.read_bytes()).hexdigest()) for file in files])
        )


def exact_boxes(build: Build, models: list[Path]) -> dict[str, str]:
    search_path = f"{build.folder / 'python'}:{os.environ['PYTHONPATH']}"
    outcome = build.run(
        sys.executable, "-B", Path(__file__).with_name("exact_boxes.py"), *models, PYTHONPATH=search_path
    )
    if outcome.status != 0:
        sys.exit(f"error: the Python module of {build.folder} failed:\n{outcome.messages}")
    return dict(line.split("\t") for line in outcome.output.splitlines())


def compare_answers(builds: Builds, models: list[Path], tally: Tally) -> None:
    def compare(subject: str, *words: object) -> None:
        judge(tally, subject, *(build.thimble(*words, "--threads=2") for build in builds))

    for model in models:
        with tempfile.TemporaryDirectory() as folder:
            inputs = write_seeded_inputs(model, Path(folder)) if model.suffix == ".onnx" else []
            judge(tally, f"run {model.name}", *(run_tensors(build, model, inputs) for build in builds))
        compare(f"detect {model.name}", "detect", "-m", model, BUS)
        compare(f"classify {model.name}", "classify", "-m", model, "--preprocess=caffe", BUS)
    compare("plates", "plates", PLATE_PICTURES)
    compare("plates in a video", "plates", BARRIER)
    compare("detect in a video", "detect", "-m", PLATE_DETECTOR, "--imgsz=320", BARRIER)

    old, new = (exact_boxes(build, models) for build in builds)
    for name in old:
        if not old[name] == new[name] == "refused":
            judge(tally, f"exact floats, {name}", Outcome(0, old[name], ""), Outcome(0, new[name], ""))
