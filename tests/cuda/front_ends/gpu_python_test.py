"""`device=` in Python: its objects, their weights, and batches."""

import os
import pickle
import subprocess
import sys
import unittest
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from gpu_case import ROOM_FOR_ONE_COPY, GpuCase
from PIL import Image
from random_models import INPUT, save_random_classifier
from running import THIMBLE
from shape_models import Graph, blotches, save_shape_model

import thimble


class Objects(GpuCase):
    def test_each_takes_a_device(self) -> None:
        graph = Graph()
        levels = graph.save(self.folder / "levels.onnx", INPUT["images"], [graph.conv("images", 3, 2)])
        classifier = save_random_classifier(self.folder / "classifier.onnx")
        tensor = np.random.default_rng(0).random(INPUT["images"], np.float32)
        picture = self.pictures[0]
        calls: dict[str, Any] = {
            "Classifier": lambda **options: thimble.Classifier(classifier, **options)(picture).scores,
            "DenseModel": lambda **options: thimble.DenseModel(levels, **options)(picture),
            "Model": lambda **options: next(iter(thimble.Model(levels, **options).run(tensor).values())),
            "validate": lambda **options: thimble.validate(self.model, picture, against=self.model, **options).map50,
        }
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("ignore", thimble.ModelWarning)
        for name, call in calls.items():
            with self.subTest(name):
                np.testing.assert_allclose(call(device="cuda"), call(), 0, 1e-4)
                with self.assertRaisesRegex(thimble.BudgetError, "the memory budget on the"):
                    call(device="cuda", budget=1024)

    def test_the_device_is_an_option_like_any_other(self) -> None:
        detector: Any = thimble.Detector(self.model, device="cuda")
        self.assertGreater(pickle.loads(pickle.dumps(detector))._engine.most_in_batch(), 1)
        with self.assertRaisesRegex(ValueError, "device must be one of cpu, cuda, auto"):
            detector.device = "gpu"
        detector.device = "cpu"
        self.assertEqual(detector._engine.most_in_batch(), 1)

    def error_of(self, script: str, **variables: str) -> str:
        command = [sys.executable, "-c", f"import thimble; {script}"]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False).stderr

    def test_those_of_one_file_share_its_weights(self) -> None:
        three = "all = [thimble.Detector({}, device='cuda') for _ in range(3)]"
        path = repr(str(self.heavy_model()))
        self.assertEqual(self.error_of(three.format(path), **ROOM_FOR_ONE_COPY), "")
        self.assertIn("BudgetError", self.error_of(three.format(f"open({path}, 'rb').read()"), **ROOM_FOR_ONE_COPY))

    def test_without_the_plugin(self) -> None:
        plugin = Path(THIMBLE).parent / "libexec/thimble/thimble-cuda.so"
        self.addCleanup(plugin.rename(plugin.with_name("aside")).rename, plugin)
        self.assertRegex(self.error_of("thimble.PlateReader(device='cuda')"), "(?s)is missing.*the wheel has none")
        self.assertEqual(self.error_of("thimble.PlateReader(device='auto')"), "")


class Batches(GpuCase):
    def assert_alike(self, found: list[thimble.Detections], expected: list[thimble.Detections]) -> None:
        for each, wanted in zip(found, expected, strict=True):
            self.assertGreater(len(wanted), 0)
            self.assertEqual(each.source, wanted.source)
            np.testing.assert_allclose(each.scores, wanted.scores, 0, 1e-4)
            np.testing.assert_allclose(each.boxes, wanted.boxes, 0, 0.01)
            for mask, other in zip(each.masks or (), wanted.masks or (), strict=True):
                self.assertLess(np.mean(np.asarray(mask) != np.asarray(other)), 0.001)

    def test_a_list_goes_in_batches(self) -> None:
        detector = thimble.Detector(self.model, device="cuda")
        first = self.pictures[0]
        pictures: list[Any] = [*self.pictures * 3, first.read_bytes(), np.asarray(Image.open(first))[:40]]
        expected = [detector.detect(picture, confidence=0.6) for picture in pictures]
        with mock.patch.object(thimble.Detector, "detect", side_effect=AssertionError("one went alone")):
            self.assert_alike(list(detector(pictures, confidence=0.6)), expected)

    def test_each_picture_keeps_its_own_masks(self) -> None:
        detector = thimble.Detector(save_shape_model(self.folder / "masks.onnx", "v8 masks"), device="cuda")
        pictures = [blotches(96, 96, seed) for seed in range(3)]
        self.assert_alike(list(detector(pictures)), [detector.detect(picture) for picture in pictures])

    def test_a_bad_picture_fails_in_its_turn(self) -> None:
        detector = thimble.Detector(self.model, device="cuda")
        (self.folder / "cut.png").write_bytes(self.pictures[0].read_bytes()[:5000])
        for bad, message in ((self.folder / "cut.png", "cut.png"), (self.folder / "absent", "absent"), (7, "not int")):
            with self.subTest(message):
                results = detector([*self.pictures[:3], bad, *self.pictures[3:]])
                self.assert_alike([next(results) for _ in range(3)], list(map(detector.detect, self.pictures[:3])))
                with self.assertRaisesRegex((thimble.Error, TypeError), message):
                    next(results)

    def test_a_threshold_that_is_set_midway_holds_at_once(self) -> None:
        detector = thimble.Detector(self.model, device="cuda")
        results = detector(self.pictures)
        self.assertLess(next(results).scores.min(), 0.6)
        detector.confidence = 0.6
        self.assertGreater(next(results).scores.min(), 0.6)


if __name__ == "__main__":
    unittest.main()
