"""Starts thimble and its peers, each in a fresh process, and checks that they compute the same thing."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parents[2]
THIMBLE = ROOT / "build" / "thimble"
CORPUS = Path(os.environ["THIMBLE_SHARED"]) / "corpus"
EXPORTS = Path(os.environ["THIMBLE_EXPORTS"])
PEERS_ENVIRONMENT = EXPORTS / "peers"

PEERS = ("onnxruntime", "onnxruntime-lean", "openvino", "ncnn")
TOLERANCE = 1e-3


def output_of(*command: object, folder: Path | None = None) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, check=False, cwd=folder)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(words)} ended with status {result.returncode}: {result.stderr[-500:]}")
    return result.stdout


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
        arguments = "--threads", threads, "--runs", runs, "--json"
        return json.loads(output_of(THIMBLE, "bench", model or self.model, *arguments, *options))

    def run_peer(self, peer: str, threads: int, runs: int, *output: Path) -> Any:
        model = self.folder / "model.ncnn.param" if peer == "ncnn" else self.model
        worker = PEERS_ENVIRONMENT / "bin" / "python", Path(__file__).with_name("run_peer.py")
        lines = output_of(*worker, peer, model, self.folder / "input.npy", threads, runs, *output).splitlines()
        return json.loads(lines[-1])

    def pack(self) -> Path:
        output_of(THIMBLE, "pack", self.model, "-o", self.folder / "model.thimble")
        return self.folder / "model.thimble"

    def prepare(self) -> list[str]:
        """Gives the peers that agree with ONNX Runtime. Ends the program if thimble does not."""
        graph = onnx.load(self.model).graph
        shape = [axis.dim_value for axis in graph.input[0].type.tensor_type.shape.dim]
        np.save(self.folder / "input.npy", np.random.default_rng(0).random(shape, np.float32))
        self.run_peer("onnxruntime", 1, 1, self.folder / "expected.npy")
        expected = np.load(self.folder / "expected.npy")

        output_of(
            THIMBLE,
            "run",
            self.model,
            "--input",
            f"{graph.input[0].name}=input.npy",
            "--output",
            ".",
            folder=self.folder,
        )
        error = relative_error(np.load(self.folder / f"{graph.output[0].name}.npy"), expected)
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
