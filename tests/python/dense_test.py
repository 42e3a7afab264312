"""Values for every pixel, from Python and the command, beside ONNX Runtime and OpenCV."""

import json
import re
import subprocess
import unittest
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from onnx import TensorProto
from PIL import Image
from python_case import THIMBLE, PythonCase, command_lines
from shape_models import Graph, blotches, outputs_of

import thimble

HEIGHT, WIDTH = 48, 64
AS_YOLO = thimble.Preprocessing(preset="yolo")


class DenseTest(PythonCase):
    def model_of(self, ending: str, shape: tuple[Any, ...] = (HEIGHT, WIDTH)) -> Path:
        """Down, normalised, and up again."""
        graph = Graph()
        features = graph.conv("images", 3, 16, 3, 2)
        features = graph("Relu", graph("InstanceNormalization", features, *graph.random.normal(0.5, 0.3, (2, 16))))
        last = graph("ConvTranspose", features, graph.random.normal(0, 0.3, (16, 16, 2, 2)), strides=[2, 2])
        if ending == "enlarged":
            last = graph("DepthToSpace", graph.conv(last, 16, 12, 3, bias=0.5), blocksize=2)
        elif ending == "depth":
            last = graph("Squeeze", graph.conv(last, 16, 1), [1])
        elif ending == "edges":
            last = graph("Sigmoid", graph.conv(last, 16, 1))
        elif ending == "argmax":
            last = graph("Cast", graph("ArgMax", graph.conv(last, 16, 3), axis=1, keepdims=0), to=TensorProto.INT32)
        elif ending == "channels last":
            last = graph("Softmax", graph("Transpose", graph.conv(last, 16, 5), perm=[0, 2, 3, 1]), axis=-1)
        else:
            last = graph("Softmax", graph.conv(last, 16, 5), axis=1)
        return graph.save(self.folder / f"{ending}.onnx", [1, 3, *shape], [last])

    def saved(self, ending: str, pixels: Any) -> Any:
        thimble.DenseModel(self.model_of(ending), preprocessing=AS_YOLO).save(pixels, self.folder / "out.png")
        return np.asarray(Image.open(self.folder / "out.png"))

    def test_values_are_the_graphs_at_the_pictures_size(self) -> None:
        pixels = blotches(HEIGHT, WIDTH)
        for ending in ("softmax", "channels last", "depth", "edges", "enlarged"):
            with self.subTest(ending):
                model = thimble.DenseModel(self.model_of(ending), preprocessing=AS_YOLO)
                expected = outputs_of(self.model_of(ending), pixels)[0][0]
                expected = expected if ending == "channels last" else np.moveaxis(np.array(expected, ndmin=3), 0, 2)
                np.testing.assert_allclose(model(pixels), expected, atol=2e-4)
                doubled = cv2.resize(expected, None, fx=2, fy=2).reshape(2 * len(expected), -1, expected.shape[2])
                np.testing.assert_allclose(model(pixels.repeat(2, 0).repeat(2, 1)), doubled, atol=2e-4)

    def test_what_a_png_shows(self) -> None:
        pixels = blotches(HEIGHT, WIDTH)
        theirs = {
            name: outputs_of(self.model_of(name), pixels)[0][0] for name in ("argmax", "depth", "edges", "enlarged")
        }
        np.testing.assert_array_equal(self.saved("argmax", pixels), theirs["argmax"])
        depth = theirs["depth"] - theirs["depth"].min()
        np.testing.assert_allclose(self.saved("depth", pixels), 255 * depth / depth.max(), atol=0.6)
        np.testing.assert_allclose(self.saved("edges", pixels), 255 * theirs["edges"][0], atol=0.6)
        picture = (255 * theirs["enlarged"]).transpose(1, 2, 0).clip(0, 255)
        np.testing.assert_allclose(self.saved("enlarged", pixels), picture, atol=0.6)

    def test_a_model_of_any_size_keeps_the_proportions_and_leaves_out_its_padding(self) -> None:
        graph = Graph()
        model = graph.save(self.folder / "same.onnx", [1, 3, "h", "w"], [graph("Relu", "images")])
        pixels = blotches(150, 640)
        np.testing.assert_allclose(255 * thimble.DenseModel(model, preprocessing=AS_YOLO)(pixels), pixels, atol=1e-3)

    def test_every_layer_runs_in_bands(self) -> None:
        for ending in ("softmax", "channels last"):
            plan = subprocess.run([THIMBLE, "plan", self.model_of(ending), "--json"], capture_output=True, check=True)
            self.assertEqual(
                {"whole", "plain"} & {layer["algorithm"] for layer in json.loads(plan.stdout)["layers"]}, set()
            )

    def test_the_command_streams_a_result_that_is_larger_than_its_budget(self) -> None:
        Image.fromarray(blotches(900, 1200)).save(picture := self.folder / "large.jpg")
        words: list[Any] = [
            "dense",
            "-m",
            self.model_of("softmax"),
            "--preprocess",
            "yolo",
            "-o",
            self.folder / "out",
            picture,
        ]
        refusal = subprocess.run([THIMBLE, *words, "--budget", "1M"], capture_output=True, text=True, check=False)
        self.assertFalse((self.folder / "out").exists())
        [budget] = re.findall(r"budget that works is ([\d.]+)M", refusal.stderr)
        timed = ["/usr/bin/time", "-f", "%M", THIMBLE, *words, "--type", "npy", "--budget", f"{budget}M"]
        peak_kib = int(subprocess.run(timed, capture_output=True, text=True, check=True).stderr)
        values = np.load(self.folder / "out/large.npy")
        self.assertTrue(peak_kib <= 1024 * float(budget) < values.nbytes / 1024)
        np.testing.assert_allclose(values, thimble.DenseModel(words[2], preprocessing=AS_YOLO)(picture), atol=1e-4)
        [line] = command_lines(*words)
        self.assertEqual((line["kind"], line["channels"], line["width"]), ("classes", 5, 1200))
        self.assertLess((np.asarray(Image.open(line["file"])) != values.argmax(2)).mean(), 1e-3)

    def test_what_is_assumed_is_said_and_what_is_wrong_is_refused(self) -> None:
        self.assertWarnsRegex(
            thimble.ModelWarning, "RGB from 0 to 1 is assumed", thimble.DenseModel, self.model_of("depth")
        )
        for model, options, cause in (
            (self.model, {}, "no value for each pixel"),
            (self.model_of("depth"), {"output": "other"}, 'no output "other"'),
            (self.model_of("softmax"), {"kind": "picture"}, "5 channels cannot be shown as picture"),
        ):
            self.assertRaisesRegex(thimble.Error, cause, thimble.DenseModel, model, **options)


if __name__ == "__main__":
    unittest.main()
