"""Times thimble's int8 and half precision beside each peer at its best."""

import argparse
import re
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from engines import BUS, CORPUS, THIMBLE, bench_thimble, model_file, output_of, save_1080p, thimble_output
from narrow_files import CLASSIFIER, agreement, cosine, peers_file, reference_output, tensor_of, thimbles_file
from narrow_results import NarrowResults, Row
from results import MODELS, instruction_sets
from turns import Contestants, StandingPeer, interleave

DETECTORS = ("yolov5n", "yolov8n")
# The least agreement with float32 that each type needs to stand for thimble.
LEAST_AGREEMENTS = {"yolox-nano": {"int8": 0.90, "half": 0.99}, CLASSIFIER: {"int8": 0.99, "half": 0.99}}
PUBLIC_INT8 = "yolo11n-int8"
NARROW_MODELS = (*DETECTORS, *LEAST_AGREEMENTS, PUBLIC_INT8)

HALF = ("--precision=half",)
PEERS_RECIPES = {
    "onnxruntime": ("QDQ throughout", "QOperator"),
    "openvino-default": ("QDQ on convolutions", "QDQ on convolutions' inputs"),
}
# Only to catch a network that is run wrongly. Without VNNI the peers' sums saturate, which must not bar them.
LEAST_COSINE = 0.7
# A peer's file runs on if its first turn is within this factor of that peer's best.
STILL_IN_THE_RACE = 1.15


@dataclass(frozen=True)
class Ours:
    name: str
    model: Path
    options: tuple[str, ...] = ()
    picture: Path | None = None
    held_to_avx2: bool = False
    program: Path = THIMBLE

    @property
    def variables(self) -> dict[str, str]:
        return {"THIMBLE_TARGET": "avx2"} if self.held_to_avx2 else {}

    def take_turn(self, threads: int, runs: int) -> Any:
        options = *self.options, *(("--image", self.picture) if self.picture else ())
        result = bench_thimble(self.model, threads, runs, *options, program=self.program, variables=self.variables)
        if self.held_to_avx2 and result["target"] != "avx2":
            sys.exit(f"thimble ran {result['target']} where it was held to AVX2")
        return result


@dataclass(frozen=True)
class Peer:
    engine: str
    model: Path
    file: str
    """What kind of file the model is."""
    is_int8: bool = True
    held_to_avx2: bool = False

    @property
    def name(self) -> str:
        return f"{self.engine}, {self.file}{', AVX2' if self.held_to_avx2 else ''}"

    @property
    def variables(self) -> dict[str, str]:
        # oneDNN's limit alone leaves some of OpenVINO's own kernels on AVX-512.
        return {"ONEDNN_MAX_CPU_ISA": "AVX2", "OV_CPU_MAX_ISA": "AVX2"} if self.held_to_avx2 else {}


@dataclass
class Contest:
    """All that is timed on one network. Each row sets the fastest of `ours` against the fastest of `rivals`."""

    original: Path
    ours: dict[str, Ours] = field(default_factory=dict)
    peers: dict[str, Peer] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)

    def add(self, work: str, ours: list[Ours], rivals: list[Peer] | list[Ours]) -> None:
        for each in (*ours, *rivals):
            if isinstance(each, Ours):
                self.ours[each.name] = each
            else:
                self.peers[each.name] = each
        self.rows.append(Row(work, [each.name for each in ours], [each.name for each in rivals]))

    def against_default(self) -> list[Peer]:
        return [Peer("openvino-default", self.original, "float32 file", is_int8=False)]


def detector_contest(contest: Contest, files: dict[str, Path], folder: Path, old_build: Path | None) -> None:
    original = contest.original
    thimbles = {"int8": "thimble's file", "int7": "thimble's 7-bit file"}
    peers = [
        Peer(engine, path, kind)
        for engine, recipes in PEERS_RECIPES.items()
        for kind, path in [(recipe, peers_file(original, recipe)) for recipe in recipes]
        + [(thimbles[name], path) for name, path in files.items()]
    ]
    if "int8" in files:
        contest.add("int8", [Ours("int8", files["int8"])], peers)
        litert = Peer("litert", CORPUS / "models" / f"{original.stem}-int8.tflite", "network alone")
        contest.add("int8, 1080p pixels to boxes", [Ours("1080p", files["int8"], picture=save_1080p(folder))], [litert])
    contest.add("half", [Ours("half", original, HALF)], contest.against_default())
    if instruction_sets().get("AVX2"):
        held = [replace(peer, held_to_avx2=True) for peer in peers if peer.engine.startswith("openvino")]
        for name, path in files.items():
            ours = Ours(f"{name}, AVX2", path, held_to_avx2=True)
            contest.add(f"int8 held to AVX2, {name[-1]}-bit weights", [ours], held)
    if old_build is not None and original.stem == DETECTORS[0]:
        commit = output_of("git", "-C", old_build, "rev-parse", "--short=7", "HEAD").strip()
        old = Ours(f"thimble at {commit}", original, program=old_build / "thimble")
        contest.add("float32", [Ours("float32", original)], [old])


def draw_up(name: str, options: argparse.Namespace, folder: Path, results: NarrowResults) -> Contest:
    """Makes the files, and measures what does not need an idle machine."""
    contest = Contest(model_file(name))
    original = contest.original
    if name == PUBLIC_INT8:
        contest.add("as published", [Ours("int8", original)], [Peer("onnxruntime", original, "the same file")])
        return contest
    made = {
        f"int{bits}": thimbles_file(original, bits, options.quantized) for bits in (8, 7)[: 1 + (name in DETECTORS)]
    }
    files = {kind: path for kind, path in made.items() if path is not None}
    narrow = [*(Ours(kind, path) for kind, path in files.items()), Ours("half", original, HALF)]
    agreements = results.agreements[name] = {
        each.name: agreement(original, each.model, each.options) for each in narrow
    }
    if name in DETECTORS:
        detector_contest(contest, files, folder, options.old_build)
    else:
        good = [each for each in narrow if agreements[each.name] >= LEAST_AGREEMENTS[name][each.name]]
        contest.add("at its best, {}", [*good, Ours("float32", original)], contest.against_default())
    if name == DETECTORS[0] and "int8" in files:
        results.detect_peak_kib = max(detect_peak_kib(files["int8"], folder) for _ in range(3))
    return contest


def detect_peak_kib(model: Path, folder: Path) -> int:
    output_of("/usr/bin/time", "-f%M", "-o", folder / "peak", THIMBLE, "detect", "-m", model, "--threads=2", BUS)
    return int((folder / "peak").read_text())


def scores_of(output: Any) -> Any:
    """A classifier's, or the best of each of a detector's predictions, whose other fields say little."""
    if output.ndim < 3:
        return output
    has_objectness = output.shape[1] > output.shape[2]
    return output[0, :, 4] * output[0, :, 5:].max(1) if has_objectness else output[0, 4:].max(0)


def likeness(output: Any, expected: Any) -> float:
    return cosine(scores_of(output), scores_of(expected)) if output.shape == expected.shape else 0


def check_thimble(contest: Contest, tensor: Any, expected: Any) -> None:
    for ours in contest.ours.values():
        if ours.program == THIMBLE and ours.picture is None:
            found = likeness(thimble_output(ours.model, tensor, *ours.options, variables=ours.variables), expected)
            if not found >= LEAST_COSINE:
                sys.exit(f"thimble's {ours.name} has a cosine of {found:.2f} with ONNX Runtime on {ours.model.name}")


def start_peers(
    peers: list[Peer], threads: int, folder: Path, expected: Any, stack: ExitStack
) -> dict[Peer, tuple[StandingPeer, Any]]:
    """Those that work, with their settings. They load side by side, and all are idle on return."""
    outputs = {peer: folder / f"output{number}.npy" for number, peer in enumerate(peers)}
    loading = {}
    for peer, output in outputs.items():
        process = StandingPeer(peer.engine, peer.model, folder / "input.npy", threads, output, peer.variables)
        loading[peer] = stack.enter_context(closing(process))
    started = {}
    for peer, process in loading.items():
        try:
            settings = process.reply()
        except RuntimeError as failure:
            print(f"{peer.name} is left out: {failure}", file=sys.stderr)
            continue
        if peer.held_to_avx2:
            kernels = " ".join(settings["kernels"])
            if "avx2" not in kernels or re.search("avx512|amx|vnni", kernels):
                sys.exit(f"OpenVINO was not held to AVX2: it ran {kernels}")
        # LiteRT's files end before the decoding, so there is nothing to compare theirs with.
        if peer.engine != "litert" and not (found := likeness(np.load(outputs[peer]), expected)) >= LEAST_COSINE:
            print(f"{peer.name} is left out: its cosine with float32 is {found:.2f}", file=sys.stderr)
            continue
        started[peer] = process, settings
    return started


def best_files(processes: dict[Peer, StandingPeer], runs: int) -> list[Peer]:
    """One turn each shows which files are worth more."""
    times = {peer: process.take_turn(runs)["latency_ms_min"] for peer, process in processes.items()}
    for peer, milliseconds in times.items():
        print(f"  {milliseconds:7.1f} ms  {peer.name}", file=sys.stderr)

    def best_of_its_kind(peer: Peer) -> float:
        kind = peer.engine, peer.is_int8, peer.held_to_avx2
        return float(min(times[each] for each in times if (each.engine, each.is_int8, each.held_to_avx2) == kind))

    return [peer for peer in times if times[peer] <= STILL_IN_THE_RACE * best_of_its_kind(peer)]


def run_contest(name: str, contest: Contest, options: argparse.Namespace, folder: Path, results: NarrowResults) -> None:
    tensor, expected = tensor_of(BUS, contest.original), reference_output(contest.original, BUS)
    np.save(folder / "input.npy", tensor)
    check_thimble(contest, tensor, expected)
    results.rows[name] = contest.rows
    peers = list(contest.peers.values())
    for threads in options.threads:
        print(f"{MODELS[name]}, {threads} threads", file=sys.stderr)
        with ExitStack() as stack:
            started = start_peers(peers, threads, folder, expected, stack)
            peers = list(started)
            if name in DETECTORS and threads == options.threads[0]:
                peers = best_files({peer: process for peer, (process, _) in started.items()}, min(options.runs, 3))
            contestants: Contestants = {
                key: partial(ours.take_turn, threads, options.runs) for key, ours in contest.ours.items()
            }
            for peer in peers:
                process, results.settings[name, peer.name] = started[peer]
                contestants[peer.name] = partial(process.take_turn, options.runs)
            results.times[name, threads] = interleave(contestants, options.rounds)


def measure_narrow(options: argparse.Namespace) -> NarrowResults:
    results = NarrowResults()
    for name in (name for name in NARROW_MODELS if name in options.models):
        with tempfile.TemporaryDirectory() as folder:
            contest = draw_up(name, options, Path(folder), results)
            if not options.prepare:
                run_contest(name, contest, options, Path(folder), results)
    return results
