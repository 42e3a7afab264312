"""Times thimble beside ONNX Runtime, OpenVINO, ncnn and LiteRT, and writes the results into docs/performance.md."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import narrow_results
from engines import BUS, EXPORTED_MODELS, ROOT, Subject, model_file, save_1080p
from narrow import NARROW_MODELS, measure_narrow
from results import BUDGETS, Results, draw_plot, write_section, write_up
from turns import Contestants, interleave

PAGE = ROOT / "docs" / "performance.md"
FLOAT_MODELS = ("yolov5n", "yolov8n", "yolox-nano", *EXPORTED_MODELS)
HEADLINE_MODEL = "yolov5n"


def beside_busy_process(contestant: Callable[[], Any]) -> Any:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
        try:
            return contestant()
        finally:
            rival.kill()


def headline_contestants(subject: Subject, usual: Contestants, threads: int, runs: int) -> Contestants:
    """What only one model is measured on: pictures to boxes, budgets, a packed file and a contested machine."""
    photograph = save_1080p(subject.folder)
    contestants: Contestants = {"1080p": partial(subject.run_thimble, threads, runs, "--image", photograph)}
    if threads > 1:
        for budget in BUDGETS:
            contestants[budget] = partial(subject.run_thimble, threads, runs, "--image", BUS, "--budget", budget)
        contestants["packed"] = partial(subject.run_thimble, threads, runs, "--image", BUS, model=subject.pack())
        for name in ("thimble", "onnxruntime"):
            contestants[f"{name} busy"] = partial(beside_busy_process, usual[name])
    return contestants


def measure(name: str, options: argparse.Namespace, results: Results) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subject = Subject(model_file(name), Path(folder))
        peers = subject.prepare()
        for threads in options.threads:
            print(f"{name}, {threads} threads", file=sys.stderr)
            contestants: Contestants = {"thimble": partial(subject.run_thimble, threads, options.runs)}
            contestants |= {peer: partial(subject.run_peer, peer, threads, options.runs) for peer in peers}
            if name == HEADLINE_MODEL:
                contestants |= headline_contestants(subject, contestants, threads, options.runs)
            results[name, threads] = interleave(contestants, options.rounds)


def existing_folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text).resolve()


def parse_options() -> argparse.Namespace:
    models = tuple(dict.fromkeys(FLOAT_MODELS + NARROW_MODELS))
    parser = argparse.ArgumentParser(prog="bench/compare", description=__doc__)
    parser.add_argument("--only", choices=("float32", "narrow"), help="one set of tables; narrow is int8 and half")
    parser.add_argument("--models", nargs="+", choices=models, default=models, metavar="NAME", help=", ".join(models))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], metavar="N")
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="turns for each engine")
    parser.add_argument("--runs", type=int, default=10, metavar="N", help="timed runs in each turn")
    parser.add_argument("--quick", action="store_true", help="one round of three runs")
    parser.add_argument("--write", action="store_true", help="write the docs although the run is quick or partial")
    narrow = parser.add_argument_group("for the narrow tables")
    narrow.add_argument(
        "--quantized",
        type=existing_folder,
        metavar="DIR",
        help="take NAME-int8.onnx and NAME-int7.onnx from here if present; they must be calibrated as the docs say",
    )
    narrow.add_argument(
        "--old-build", type=existing_folder, metavar="DIR", help="also time float32 beside this build of another commit"
    )
    narrow.add_argument(
        "--prepare", action="store_true", help="only make the files and agreements, which need no idle machine"
    )
    options = parser.parse_args()
    if options.quick:
        options.rounds, options.runs = 1, 3
    options.write |= not options.quick and set(options.models) == set(models) and options.threads == [1, 2]
    return options


def compare_float32(options: argparse.Namespace) -> None:
    results: Results = {}
    for name in (name for name in options.models if name in FLOAT_MODELS):
        measure(name, options, results)
    if not results:
        return
    text = write_up(results, options.rounds, options.runs)
    print(text)
    if options.write:
        draw_plot(results, PAGE.with_name("time-against-memory.svg"))
        write_section(PAGE, text)


def compare_narrow(options: argparse.Namespace) -> None:
    results = measure_narrow(options)
    if options.prepare:
        print(narrow_results.agreement_table(results))
    elif results.times:
        text = narrow_results.write_up_narrow(results, options.rounds, options.runs)
        print(text)
        if options.write:
            write_section(PAGE, text, narrow_results.BEGIN)


def main() -> None:
    options = parse_options()
    if options.only != "narrow" and not options.prepare:
        compare_float32(options)
    if options.only != "float32":
        compare_narrow(options)


if __name__ == "__main__":
    main()
