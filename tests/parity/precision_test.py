"""Half precision reaches the engine from every front end: its answers are close to full's, and not the same."""

import json
import pickle
import subprocess
import unittest
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from front_ends import FRONT_ENDS, Job
from numpy.typing import NDArray
from odd_models import save_reader
from parity_test import ParityCase
from random_models import CELLS, INPUT, save_noise, save_random_classifier, save_random_detector
from running import THIMBLE

import thimble

HALF = "--precision=half"
# bfloat16 has 8 bits.
MOST_DIFFERENCE = 0.03
LABELLING_SCORE = 0.25


def logit(score: Any) -> Any:
    return np.log(score / (1 - score))


class PrecisionCase(ParityCase):
    def setUp(self) -> None:
        super().setUp()
        self.detector = save_random_detector(self.folder / "detector.onnx")
        self.classifier = save_random_classifier(self.folder / "classifier.onnx")
        self.picture = save_noise(self.folder / "noise.png")
        self.tensor = np.random.default_rng(3).random(INPUT["images"], np.float32)

    def assert_close_but_not_equal(self, half: Any, full: Any) -> None:
        self.assertFalse(np.array_equal(half, full), "half precision changed nothing")
        np.testing.assert_allclose(half, full, 0, MOST_DIFFERENCE)

    def command(self, *words: object) -> str:
        return subprocess.check_output([THIMBLE, *map(str, words)], text=True, cwd=self.folder)


class FrontEnds(PrecisionCase):
    def assert_all_heed_the_precision(self, job: Job) -> None:
        for name, ask in FRONT_ENDS.items():
            with self.subTest(name):
                half, full = (ask(each).found[:20] for each in (replace(job, precision="half"), job))
                self.assertEqual(len(full), 20)
                self.assert_close_but_not_equal(*([each["score"] for each in found] for found in (half, full)))

    def test_objects(self) -> None:
        self.assert_all_heed_the_precision(Job(self.picture, self.detector))

    def test_plates(self) -> None:
        self.assert_all_heed_the_precision(Job(self.picture, self.detector, save_reader(self.folder / "reader.onnx")))


class Commands(PrecisionCase):
    def test_detect_after_it_has_started_again_to_save(self) -> None:
        words = "detect", "-m", self.detector, self.picture
        self.assertEqual(self.command(*words, HALF, "--save=out"), self.command(*words, HALF))
        self.assertNotEqual(self.command(*words, HALF, "--save=out"), self.command(*words))

    def test_classify(self) -> None:
        def scores(*options: str) -> list[float]:
            line = self.command("classify", "-m", self.classifier, "--preprocess=yolo", "-k64", self.picture, *options)
            return [each["score"] for each in json.loads(line)["classes"]]

        self.assert_close_but_not_equal(scores(HALF), scores())

    def output_of(self, model: object, *options: str) -> Any:
        np.save(self.folder / "input.npy", self.tensor)
        self.command("run", model, "--input=input.npy", "--output=.", *options)
        return np.load(self.folder / "scores.npy")

    def test_run(self) -> None:
        self.assert_close_but_not_equal(self.output_of(self.classifier, HALF), self.output_of(self.classifier))

    def test_pack(self) -> None:
        self.command("pack", self.classifier, "-o", "full.thimble")
        self.command("pack", self.classifier, "-o", "half.thimble", HALF)
        self.assertTrue((self.folder / "half.thimble").read_bytes() != (self.folder / "full.thimble").read_bytes())
        self.assert_close_but_not_equal(self.output_of("half.thimble", HALF), self.output_of("full.thimble"))

    def test_bench_plan_and_stats_name_a_16_bit_type(self) -> None:
        for words in (
            ["bench", self.detector, "--runs=1"],
            ["bench", self.detector, "--runs=1", "--image", self.picture],
            ["plan", self.detector],
            ["detect", "-m", self.detector, self.picture, "--stats"],
        ):
            with self.subTest(words):
                shown = partial(subprocess.check_output, stderr=subprocess.STDOUT, text=True)
                self.assertIn("float16", shown([THIMBLE, *map(str, words), HALF]))
                self.assertNotIn("float16", shown([THIMBLE, *map(str, words)]))


class Python(PrecisionCase):
    def test_model_and_its_pickle(self) -> None:
        half = thimble.Model(self.classifier, precision="half")
        scores = half.run(self.tensor)["scores"]
        self.assert_close_but_not_equal(scores, thimble.Model(self.classifier).run(self.tensor)["scores"])
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(half)).run(self.tensor)["scores"], scores)

    def test_classifier(self) -> None:
        make = partial(thimble.Classifier, self.classifier, preprocessing=thimble.Preprocessing(preset="yolo"))
        self.assert_close_but_not_equal(make(precision="half")(self.picture).scores, make()(self.picture).scores)


class Validation(PrecisionCase):
    def logits_by_cell(self, **options: Any) -> NDArray[Any]:
        found = thimble.Detector(self.detector, confidence=1e-6, **options)(self.picture)
        self.assertEqual(len(found), CELLS**2)
        return np.asarray(logit(found.scores[np.lexsort(found.boxes.T)].astype(float)))

    def test_only_the_model_that_is_scored_runs_in_half(self) -> None:
        """One box is moved to where it is a label in full precision alone, so only half beside full misses it."""
        half, full = self.logits_by_cell(precision="half"), self.logits_by_cell()
        cell = np.argmax(full - half)
        shift = logit(LABELLING_SCORE) - (half[cell] + full[cell]) / 2
        model = save_random_detector(self.folder / "shifted.onnx", shift)

        def by_command(precision: str) -> float:
            words = "val", "-m", model, "--against", model, self.picture, "--conf", LABELLING_SCORE, "--json"
            return float(json.loads(self.command(*words, "--precision", precision))["map50"])

        def by_python(precision: Any) -> float:
            options: dict[str, Any] = {"confidence": LABELLING_SCORE, "precision": precision}
            return thimble.validate(model, self.picture, against=model, **options).map50

        for agreement in (by_command, by_python):
            with self.subTest(agreement.__name__):
                self.assertEqual(agreement("full"), 1)
                self.assertLess(agreement("half"), 1)


if __name__ == "__main__":
    unittest.main()
