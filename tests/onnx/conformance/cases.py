"""Writes test cases in the layout of ONNX's backend tests, and hands them to the run_cases program."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper


@dataclass(frozen=True)
class Result:
    passed: bool
    detail: str  # The operators left after simplifying, or why the case failed.


def write_data(folder: Path, inputs: Sequence[Any], outputs: Sequence[Any], relative: float, absolute: float) -> None:
    """Values that are not tensors are left out: a model that takes them is refused before they are read."""
    data = folder / "test_data_set_0"
    data.mkdir(parents=True)
    for prefix, values in (("input", inputs), ("output", outputs)):
        for index, value in enumerate(values):
            tensor = numpy_helper.from_array(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value
            if isinstance(tensor, onnx.TensorProto):
                onnx.save_tensor(tensor, data / f"{prefix}_{index}.pb")
    (folder / "tolerance").write_text(f"{relative} {absolute}")


def run(program: str, folders: Sequence[Path]) -> dict[str, Result]:
    """The result for each folder, by its name. A crash fails the case that caused it."""
    results: dict[str, Result] = {}
    while len(results) < len(folders):
        waiting = folders[len(results) :]
        process = subprocess.run([program, *waiting], capture_output=True, text=True, errors="replace", check=False)
        for line in process.stdout.splitlines():
            folder, verdict, detail = line.split("\t", 2)
            results[Path(folder).name] = Result(verdict == "pass", detail.strip())
        if process.returncode != 0:
            results[folders[len(results)].name] = Result(False, f"crashed: {process.stderr.strip()[:2000]}")
    return results
