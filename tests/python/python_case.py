"""What the tests of the Python package share."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

import thimble

ROOT = Path(__file__).resolve().parents[2]
THIMBLE = os.environ.get("THIMBLE_PROGRAM", str(ROOT / "build" / "thimble"))
CAR = ROOT / "examples" / "car.jpg"
BARRIER = ROOT / "examples" / "barrier.mp4"
PLATE_DETECTOR = ROOT / "models" / "plate-detector.onnx"
HAS_VIDEO = (Path(THIMBLE).parent / "libexec/thimble/thimble-ffmpeg.so").exists()


def save_model(path: Path, nodes: list[Any], inputs: list[Any], outputs: list[Any], **constants: NDArray[Any]) -> Path:
    initializers = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, path.stem, inputs, outputs, initializers)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, {"names": "{0: 'red', 1: 'green', 2: '蓝'}"})
    onnx.save(model, path)
    return path


def save_colour_finder(path: Path) -> Path:
    """A detector in YOLOv8's layout, for 64 x 64. Each cell of 8 x 8 is an object of the colour that it has most of."""
    cells = [[8 * x + 4, 8 * y + 4, 8, 8] for y in range(8) for x in range(8)] + [[60, 60, 8, 8]] * 20
    nodes = [
        helper.make_node("AveragePool", ["images"], ["means"], kernel_shape=[8, 8], strides=[8, 8]),
        helper.make_node("Reshape", ["means", "shape"], ["fine"]),
        helper.make_node("Concat", ["fine", "coarse"], ["shares"], axis=2),
        helper.make_node("Sub", ["shares", "half"], ["centred"]),
        helper.make_node("Mul", ["centred", "gain"], ["logits"]),
        helper.make_node("Sigmoid", ["logits"], ["scores"]),
        helper.make_node("Concat", ["boxes", "scores"], ["output0"], axis=1),
    ]
    return save_model(
        path,
        nodes,
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, 64, 64])],
        [helper.make_tensor_value_info("output0", TensorProto.FLOAT, [1, 7, 84])],
        shape=np.array([1, 3, 64], np.int64),
        half=np.array(0.5, np.float32),
        gain=np.array(8, np.float32),
        coarse=np.zeros((1, 3, 20), np.float32),
        boxes=np.array(cells, np.float32).T[np.newaxis],
    )


def chart() -> NDArray[np.uint8]:
    """128 x 128, with a red cell whose logit is 4 and a blue one whose logit is 2.4."""
    pixels = np.zeros((128, 128, 3), np.uint8)
    pixels[16:32, 32:48, 0] = 255
    pixels[96:112, 64:80, 2] = 204
    return pixels


def command_lines(*arguments: object) -> list[Any]:
    result = subprocess.run([THIMBLE, *map(str, arguments)], capture_output=True, text=True, check=True)
    return [json.loads(line) for line in result.stdout.splitlines()]


class PythonCase(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.model = save_colour_finder(self.folder / "colours.onnx")

    def assert_is_the_chart(self, found: thimble.Detections) -> None:
        self.assertEqual((found.labels, found.classes.tolist()), (("red", "蓝"), [0, 2]))
        np.testing.assert_allclose(found.scores, 1 / (1 + np.exp([-4, -2.4])), atol=1e-5)
        np.testing.assert_allclose(found.boxes, [[32, 16, 48, 32], [64, 96, 80, 112]])

    def assert_is_as_printed(self, found: thimble.Detections, line: Any) -> None:
        printed = line["detections"]
        self.assertEqual((found.width, found.height), (line["width"], line["height"]))
        self.assertEqual(list(found.labels), [each["label"] for each in printed])
        np.testing.assert_allclose(found.scores, [each["score"] for each in printed], atol=2e-4)
        np.testing.assert_allclose(found.boxes.ravel(), [side for each in printed for side in each["box"]], atol=0.1)

    def run_python(self, program: str, python: str = sys.executable, **environment: str) -> str:
        """In a new process, in the test's folder. It must end well and warn of nothing."""
        command = [python, "-B", "-W", "ignore::DeprecationWarning", "-c", textwrap.dedent(program)]
        result = subprocess.run(
            command, cwd=self.folder, env=os.environ | environment, capture_output=True, text=True, timeout=300
        )
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout.strip()
