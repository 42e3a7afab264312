"""Compares a build with an earlier one. It ends with status 1 if an answer or an arena differs, if a smallest budget
has grown by more than 0.25M, or if a case has become more than 3% slower."""

import argparse
import sys
from pathlib import Path

from compare_answers import compare_answers
from compare_sizes import compare_memory, show_code
from compare_times import compare_times
from product import ROOT, Tally
from two_builds import Build, Builds, all_models

PARTS = ["answers", "memory", "code", "time"]


def build_at(text: str) -> Build:
    if not Path(text, "thimble").is_file():
        raise argparse.ArgumentTypeError(f"{text} holds no program named thimble")
    return Build(Path(text).resolve())


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/against", description=__doc__)
    parser.add_argument("old", type=build_at, help="the earlier build's folder")
    parser.add_argument("new", type=build_at, nargs="?", default=str(ROOT / "build"), help="by default, build/")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to compare")
    parser.add_argument("--models", default="", metavar="TEXT", help="for answers and memory, only those so named")
    parser.add_argument("--seconds", type=float, default=180, help="how long to time for (180)")
    arguments = parser.parse_args()
    builds = Builds(arguments.old, arguments.new)
    models = [model for model in all_models() if arguments.models in model.name]
    if not models:
        parser.error(f"no model's name holds {arguments.models!r}")

    tally = Tally()
    comparisons = {
        "answers": lambda: compare_answers(builds, models, tally),
        "memory": lambda: compare_memory(builds, models, tally),
        "code": lambda: show_code(builds),
        "time": lambda: compare_times(builds, arguments.seconds, tally),
    }
    for part in arguments.only:
        print(f"\n== {part}: {builds.old.folder}, then {builds.new.folder}", flush=True)
        comparisons[part]()
    return 0 if set(arguments.only) == {"code"} else tally.close()


if __name__ == "__main__":
    sys.exit(main())
