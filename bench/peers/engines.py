"""Starts thimble and its peers, each in a fresh process, and checks that they compute the same thing."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
THIMBLE = ROOT / "build" / "thimble"
CORPUS = Path(os.environ["THIMBLE_SHARED"]) / "corpus"
EXPORTS = Path(os.environ["THIMBLE_EXPORTS"])
PEERS_ENVIRONMENT = EXPORTS / "peers"
PEER_WORKER = PEERS_ENVIRONMENT / "bin" / "python", Path(__file__).with_name("run_peer.py")
BUS = CORPUS / "images" / "common" / "bus.jpg"
EXPORTED_MODELS = ("yolov5s", "yolo11n", "resnet18", "mobilenet_v2")

PEERS = ("onnxruntime", "onnxruntime-lean", "openvino", "ncnn")
TOLERANCE = 1e-3


def output_of(*command: object, folder: Path | None = None, variables: dict[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    environment = os.environ | (variables or {})
    result = subprocess.run(words, capture_output=True, text=True, check=False, cwd=folder, env=environment)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(words)} ended with status {result.returncode}: {result.stderr[-500:]}")
    return result.stdout


def model_file(name: str) -> Path:
    if name not in EXPORTED_MODELS:
        return next((CORPUS / "models").rglob(f"{name}.onnx"))
    if not (EXPORTS / f"{name}.onnx").exists():
        output_of(ROOT / "scripts" / "make-exports", name)
    return EXPORTS / f"{name}.onnx"


@cache
def input_port(model: Path) -> tuple[str, list[int]]:
    """The first input's name and shape."""
    port = onnx.load(model).graph.input[0]
    return port.name, [axis.dim_value for axis in port.type.tensor_type.shape.dim]


def save_1080p(folder: Path) -> Path:
    Image.open(BUS.with_name("zidane.jpg")).resize((1920, 1080)).save(folder / "1080p.jpg", quality=90)
    return folder / "1080p.jpg"


def bench_thimble(
    model: Path,
    threads: int,
    runs: int,
    *options: object,
    program: Path = THIMBLE,
    variables: dict[str, str] | None = None,
) -> Any:
    arguments = "--threads", threads, "--runs", runs, "--json"
    return json.loads(output_of(program, "bench", model, *arguments, *options, variables=variables))


def thimble_output(model: Path, tensor: Any, *options: str, variables: dict[str, str] | None = None) -> Any:
    """Of a model with one input and one output."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/input.npy", tensor)
        output_of(
            THIMBLE, "run", model, "-i", "input.npy", "-o", "out", *options, folder=Path(folder), variables=variables
        )
        [output] = Path(folder, "out").iterdir()
        return np.load(output)


def relative_error(ours: Any, theirs: Any) -> float:
    """As a share of the largest value, with boxes apart from scores. ncnn has no batch axis."""
    if ours.size != theirs.size:
        return np.inf
    parts = [(ours.reshape(theirs.shape), theirs)]
    if theirs.ndim == 3:
        axis = 1 if theirs.shape[1] < theirs.shape[2] else 2
        parts = list(zip(*(np.split(tensor, [4], axis) for tensor in parts[0]), strict=True))
    return float(np.max([np.abs(a - b).max() / np.abs(b).max() for a, b in parts]))


@dataclass
class Subject:
    """One model, with its input and its ncnn conversion in `folder`."""

    model: Path
    folder: Path

    def run_thimble(self, threads: int, runs: int, *options: object, model: Path | None = None) -> Any:
        return bench_thimble(model or self.model, threads, runs, *options)

    def run_peer(self, peer: str, threads: int, runs: int, *output: Path) -> Any:
        model = self.folder / "model.ncnn.param" if peer == "ncnn" else self.model
        lines = output_of(*PEER_WORKER, peer, model, self.folder / "input.npy", threads, runs, *output).splitlines()
        return json.loads(lines[-1])

    def pack(self) -> Path:
        output_of(THIMBLE, "pack", self.model, "-o", self.folder / "model.thimble")
        return self.folder / "model.thimble"

    def prepare(self) -> list[str]:
        """Gives the peers that agree with ONNX Runtime. Ends the program if thimble does not."""
        tensor = np.random.default_rng(0).random(input_port(self.model)[1], np.float32)
        np.save(self.folder / "input.npy", tensor)
        self.run_peer("onnxruntime", 1, 1, self.folder / "expected.npy")
        expected = np.load(self.folder / "expected.npy")

        error = relative_error(thimble_output(self.model, tensor), expected)
        if not error <= TOLERANCE:
            sys.exit(f"thimble differs from ONNX Runtime on {self.model.name} by {error:.1e}")
        return [peer for peer in PEERS if peer.startswith("onnxruntime") or self.agrees(peer, expected)]

    def agrees(self, peer: str, expected: Any) -> bool:
        try:
            if peer == "ncnn":
                shutil.copy(self.model, self.folder / "model.onnx")
                converter = next(PEERS_ENVIRONMENT.glob("lib/*/site-packages/pnnx/pnnx"))
                output_of(converter, "model.onnx", "fp16=0", folder=self.folder)
            self.run_peer(peer, 1, 1, self.folder / "output.npy")
        except RuntimeError as failure:
            print(f"{peer} is left out: {failure}", file=sys.stderr)
            return False
        error = relative_error(np.load(self.folder / "output.npy"), expected)
        if not error <= TOLERANCE:
            print(f"{peer} is left out: it differs from ONNX Runtime by {error:.1e}", file=sys.stderr)
        return error <= TOLERANCE
