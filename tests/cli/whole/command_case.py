"""A folder with a small detector and a picture in it, and ways to run `thimble` there."""

import json
import os
import resource
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from colorimeter import ROOT, SIDE, THIMBLE, detect_command
from onnx import TensorProto, helper
from PIL import Image

Result = subprocess.CompletedProcess[bytes]
PLATE_PICTURE = ROOT / "examples" / "car.jpg"


def model_of(nodes: list[Any], shape: list[int], weights: tuple[Any, ...] = (), **fields: Any) -> Any:
    """From `x` to `y`."""
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "test", [x], [y], list(weights))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8, **fields)


def lines_of(result: Result) -> list[Any]:
    return [json.loads(line) for line in result.stdout.decode().split("\n")[:-1]]


class CommandCase(unittest.TestCase):
    def setUp(self) -> None:
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)
        self.detect = detect_command(self.folder)[1:]
        self.classify = ["classify", "-m", "means.onnx", "--preprocess", "yolo"]
        means = [helper.make_node("GlobalAveragePool", ["x"], ["m"]), helper.make_node("Flatten", ["m"], ["y"])]
        onnx.save(model_of(means, [1, 3, SIDE, SIDE]), self.folder / "means.onnx")
        Image.fromarray(np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)).save(self.folder / "a.png")
        np.save(self.folder / "x.npy", np.zeros((1, 3, SIDE, SIDE), np.float32))
        (self.folder / "calls.log").write_text("malloc(16) = 0x10\nmalloc(8) = 0x20\nfree(0x10) = <void>\n")

    def thimble(
        self,
        *words: Any,
        status: int = 0,
        limits: dict[int, int] | None = None,
        environment: dict[str, str] | None = None,
        under: tuple[str, ...] = (),
    ) -> Result:
        def set_limits() -> None:
            for kind, most in (limits or {}).items():
                resource.setrlimit(kind, (most, most))

        result = subprocess.run(
            [*under, THIMBLE, *words],
            cwd=self.folder,
            env=os.environ | (environment or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            preexec_fn=set_limits,
            check=False,
        )
        self.assertEqual(result.returncode, status, (words, result.stderr))
        return result

    def contents(self, folder: str) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in (self.folder / folder).iterdir()}
