"""Puts one job to each of the four front ends, and gives their answers in one form."""

import json
import os
import re
import subprocess
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from running import DETECTION, MODEL, THIMBLE, DidNotStartError, Server, post

import thimble

DRIVER = os.environ.get("THIMBLE_PARITY_DRIVER", str(Path(THIMBLE).parent / "tests/parity/parity_driver"))
OVER_BUDGET = 3


@dataclass(frozen=True)
class Job:
    """Plates if it has a reader, and otherwise objects."""

    picture: Path
    detector: Path
    reader: Path | None = None
    budget_bytes: int = 0
    precision: Literal["full", "half"] = "full"
    device: Literal["cpu", "cuda", "auto"] = "cpu"


@dataclass(frozen=True)
class Answer:
    found: list[dict[str, Any]] = field(default_factory=list)
    """Each has `score` and `box`, and either `label`, or `text` and `text_confidence`."""
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    needed_bytes: int | None = None
    """Only for a refusal by the budget."""


def warnings_in(log: str) -> list[str]:
    return re.findall(r"^warning: (.*)", log, re.MULTILINE)


def refusal_in(status: int, log: str) -> Answer:
    message = log.partition("error: ")[2].strip()
    assert status in (1, OVER_BUDGET) and message, (status, log)
    if status != OVER_BUDGET:
        return Answer(error=message)
    mebibytes = float(re.findall(r"the smallest budget that works is ([\d.]+)M", message)[0])
    return Answer(error=message, needed_bytes=int(mebibytes * 2**20))


def resource_options(job: Job) -> list[str]:
    return [
        "--threads=1",
        f"--precision={job.precision}",
        f"--device={job.device}",
        *([f"--budget={job.budget_bytes}"] if job.budget_bytes else []),
    ]


def ask_command(job: Job) -> Answer:
    words: list[Any] = ["plates", "--reader", job.reader] if job.reader else ["detect"]
    command = [THIMBLE, *words, "--model", job.detector, *resource_options(job), job.picture]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        return refusal_in(result.returncode, result.stderr)
    return Answer(json.loads(result.stdout)["detections"], warnings_in(result.stderr))


def ask_library(job: Job) -> Answer:
    command = [
        DRIVER,
        job.picture,
        job.budget_bytes,
        job.precision,
        job.device,
        job.detector,
        *([job.reader] if job.reader else []),
    ]
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, ""), result
    return Answer(**json.loads(result.stdout))


def find_with_python(job: Job) -> list[dict[str, Any]]:
    settings: dict[str, Any] = {
        "budget": job.budget_bytes or None,
        "threads": 1,
        "precision": job.precision,
        "device": job.device,
    }
    if job.reader:
        reader = thimble.PlateReader(detector=job.detector, reader=job.reader, **settings)
        return [asdict(plate) for plate in reader.read(job.picture)]
    found = thimble.Detector(job.detector, **settings).detect(job.picture)
    return [
        {"label": label, "score": score, "box": box}
        for label, score, box in zip(found.labels, found.scores.tolist(), found.boxes.tolist(), strict=True)
    ]


def ask_python(job: Job) -> Answer:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            found = find_with_python(job)
        except thimble.BudgetError as error:
            return Answer(error=str(error), needed_bytes=error.needed_bytes)
        except thimble.Error as error:
            return Answer(error=str(error))
    assert all(each.category is thimble.ModelWarning for each in caught), [str(each) for each in caught]
    return Answer(found, [str(each.message) for each in caught])


def from_prediction(prediction: Any) -> dict[str, Any]:
    found = {
        "score": prediction["confidence"],
        "box": [prediction[key] for key in ("x_min", "y_min", "x_max", "y_max")],
    }
    if "plate" in prediction:
        return found | {"text": prediction["plate"], "text_confidence": prediction["text_confidence"]}
    return found | {"label": prediction["label"]}


def ask_server(job: Job) -> Answer:
    # By default a reply is cut to 20 boxes, for Frigate's sake. 300 is what the other front ends allow a detector.
    options: list[Any] = ["--max-det=300", *resource_options(job)]
    options += ["--plate-detector", job.detector, "--reader", job.reader] if job.reader else ["--no-plates"]
    # It also leaves out doubtful plates, which the others give with their confidence.
    options.append("--text-conf=0")
    # The server always has a detector of objects. Beside plates it is the usual one, which warns of nothing.
    model = MODEL if job.reader else job.detector
    try:
        server = Server(*options, model=model)
    except DidNotStartError as failure:
        return refusal_in(failure.status, failure.log)
    with server:
        status, reply = server.ask(post(job.picture.read_bytes(), "/v1/vision/alpr" if job.reader else DETECTION))
        assert status == 200, reply
        # A server has several models, so it says which one a warning is about.
        logged = [text.removeprefix(f"{job.detector}: ") for text in warnings_in(server.log())]
        return Answer([from_prediction(each) for each in reply["predictions"]], logged)


FRONT_ENDS: dict[str, Callable[[Job], Answer]] = {
    "command": ask_command,
    "C++": ask_library,
    "Python": ask_python,
    "server": ask_server,
}
