"""Arenas and weights must be equal, and no smallest budget may grow by more than one step. Code is only shown."""

import json
import re
from pathlib import Path

from product import CORPUS, Tally
from two_builds import BARRIER, BUS, CAR, YOLOV5, Build, Builds

MIB = 1 << 20
MOST_BUDGET_GROWTH_MIB = 0.25
# Where the libraries land can tip a budget over a step, so each is the least of a few starts.
STARTS = 3

COMMANDS: dict[str, list[object]] = {
    "detect": ["detect", "-m", YOLOV5, BUS],
    "classify": ["classify", "-m", CORPUS / "models/squeezenet1.1-fp16.onnx", BUS],
    "plates": ["plates", CAR],
    "detect in a video": ["detect", "-m", YOLOV5, BARRIER],
    "plates in a video": ["plates", BARRIER],
    "serve": ["serve", "-m", YOLOV5, "--port=0"],
    "serve --no-plates": ["serve", "-m", YOLOV5, "--port=0", "--no-plates"],
    "serve --workers 2": ["serve", "-m", YOLOV5, "--port=0", "--workers=2"],
    "serve --zmq": ["serve", "-m", YOLOV5, "--port=0", "--zmq=tcp://127.0.0.1:*"],
}


def smallest_budget_mib(build: Build, words: list[object]) -> float:
    """Not a number if the refusal names none."""
    refusals = "".join(build.thimble(*words, "--threads=2", "--budget=1M").messages for _ in range(STARTS))
    return min(map(float, re.findall(r"the smallest budget that works is ([\d.]+)M", refusals)), default=float("nan"))


def judge_budgets(tally: Tally, subject: str, old_mib: float, new_mib: float) -> None:
    growth = new_mib - old_mib
    tally.check(growth <= MOST_BUDGET_GROWTH_MIB, subject, f"{old_mib:7.2f}M {new_mib:7.2f}M {growth:+6.2f}M")


def compare_memory(builds: Builds, models: list[Path], tally: Tally) -> None:
    for model in models:
        for threads in (1, 2):
            subject = f"{model.name}, threads {threads}"
            outcomes = [build.thimble("plan", model, "--threads", threads, "--json") for build in builds]
            if any(outcome.status != 0 for outcome in outcomes):
                if outcomes[0].status != outcomes[1].status:
                    tally.check(False, subject, f"only one build plans it: {[each.messages for each in outcomes]}")
                continue
            plans = [json.loads(outcome.output) for outcome in outcomes]
            old, new = (f"arena {plan['arena_bytes']}, weights {plan['weight_bytes']}" for plan in plans)
            tally.check(old == new, subject, new if old == new else f"{old} became {new}")
            judge_budgets(tally, "  its smallest budget", *(plan["smallest_budget_bytes"] / MIB for plan in plans))
    for name, words in COMMANDS.items():
        judge_budgets(tally, f"smallest budget of {name}", *(smallest_budget_mib(build, words) for build in builds))


def code_bytes(build: Build) -> dict[str, int]:
    """Code and constants, as size(1) counts them, of each program and library."""
    patterns = ("thimble", "libexec/thimble/*", "lib*.so", "python/thimble/*.so")
    files = [file for pattern in patterns for file in sorted(build.folder.glob(pattern))]
    rows = [line.split(maxsplit=5) for line in build.run("size", *files).output.splitlines()[1:]]
    return {Path(row[5]).name: int(row[0]) for row in rows}


def show_code(builds: Builds) -> None:
    old, new = map(code_bytes, builds)
    for name in old | new:
        before, after = old.get(name, 0) / 1024, new.get(name, 0) / 1024
        print(f"      {name:<48} {before:8.1f} KiB {after:8.1f} KiB {after - before:+7.1f} KiB")
