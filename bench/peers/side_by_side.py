"""Times thimble beside ONNX Runtime, OpenVINO and ncnn, and writes the results into docs/performance.md."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from engines import CORPUS, EXPORTS, ROOT, Subject, output_of
from PIL import Image
from results import BUDGETS, Results, Rounds, draw_plot, write_section, write_up

CORPUS_MODELS = ("yolov5n", "yolov8n", "yolox-nano")
EXPORTED_MODELS = ("yolov5s", "yolo11n", "resnet18", "mobilenet_v2")
HEADLINE_MODEL = "yolov5n"

Contestants = dict[str, Callable[[], Any]]


def interleave(contestants: Contestants, rounds: int) -> Rounds:
    """Each round runs every contestant once, starting one further on, so that drift falls on all alike."""
    names = list(contestants)
    results: Rounds = {name: [] for name in names}
    for start in range(rounds):
        for offset in range(len(names)):
            name = names[(start + offset) % len(names)]
            results[name].append(contestants[name]())
    return results


def beside_busy_process(contestant: Callable[[], Any]) -> Any:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
        try:
            return contestant()
        finally:
            rival.kill()


def headline_contestants(subject: Subject, usual: Contestants, threads: int, runs: int) -> Contestants:
    """What only one model is measured on: pictures to boxes, budgets, a packed file and a contested machine."""
    photograph = subject.folder / "1080p.jpg"
    Image.open(CORPUS / "images" / "common" / "zidane.jpg").resize((1920, 1080)).save(photograph, quality=90)
    bus = CORPUS / "images" / "common" / "bus.jpg"
    contestants: Contestants = {"1080p": partial(subject.run_thimble, threads, runs, "--image", photograph)}
    if threads > 1:
        for budget in BUDGETS:
            contestants[budget] = partial(subject.run_thimble, threads, runs, "--image", bus, "--budget", budget)
        contestants["packed"] = partial(subject.run_thimble, threads, runs, "--image", bus, model=subject.pack())
        for name in ("thimble", "onnxruntime"):
            contestants[f"{name} busy"] = partial(beside_busy_process, usual[name])
    return contestants


def measure(name: str, options: argparse.Namespace, results: Results) -> None:
    if name in EXPORTED_MODELS and not (EXPORTS / f"{name}.onnx").exists():
        output_of(ROOT / "scripts" / "make-exports", name)
    with tempfile.TemporaryDirectory() as folder:
        subject = Subject((EXPORTS if name in EXPORTED_MODELS else CORPUS / "models") / f"{name}.onnx", Path(folder))
        peers = subject.prepare()
        for threads in options.threads:
            print(f"{name}, {threads} threads", file=sys.stderr)
            contestants: Contestants = {"thimble": partial(subject.run_thimble, threads, options.runs)}
            contestants |= {peer: partial(subject.run_peer, peer, threads, options.runs) for peer in peers}
            if name == HEADLINE_MODEL:
                contestants |= headline_contestants(subject, contestants, threads, options.runs)
            results[name, threads] = interleave(contestants, options.rounds)


def parse_options() -> argparse.Namespace:
    models = CORPUS_MODELS + EXPORTED_MODELS
    parser = argparse.ArgumentParser(prog="bench/compare", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=models, default=models, metavar="NAME", help=", ".join(models))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], metavar="N")
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="fresh processes for each engine")
    parser.add_argument("--runs", type=int, default=10, metavar="N", help="timed runs in each process")
    parser.add_argument("--quick", action="store_true", help="one round of three runs")
    parser.add_argument("--write", action="store_true", help="write the docs although the run is quick or partial")
    options = parser.parse_args()
    if options.quick:
        options.rounds, options.runs = 1, 3
    options.write |= not options.quick and set(options.models) == set(models) and options.threads == [1, 2]
    return options


def main() -> None:
    options = parse_options()
    results: Results = {}
    for name in options.models:
        measure(name, options, results)
    text = write_up(results, options.rounds, options.runs)
    print(text)
    if options.write:
        draw_plot(results, ROOT / "docs" / "time-against-memory.svg")
        write_section(ROOT / "docs" / "performance.md", text)


if __name__ == "__main__":
    main()
