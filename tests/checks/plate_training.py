"""The programs of training/, as a user runs them, with thimble reading what they write."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from random import Random

import numpy as np
import torch
from PIL import Image
from training.layouts import TWO_ROWS, invent_plate
from training.train import RECIPES

ROOT = Path(__file__).resolve().parents[2]


class Training(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def run_program(self, *words: object, status: int = 0) -> str:
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        result = subprocess.run(list(map(str, words)), capture_output=True, text=True, env=environment, check=False)
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stdout + result.stderr

    def run_module(self, name: str, *words: object, status: int = 0) -> str:
        return self.run_program(sys.executable, "-B", "-W", "ignore", "-m", f"training.{name}", *words, status=status)

    def read_car(self, *options: object) -> list[str]:
        line = self.run_program(ROOT / "build/thimble", "plates", ROOT / "examples/car.jpg", *options)
        return [each["text"] for each in json.loads(line)["detections"]]

    def test_a_run_that_is_resumed_gives_the_same_weights(self) -> None:
        short = ("--length", 0.001)
        self.run_module("train", self.folder / "whole", *short)
        self.run_module("train", self.folder / "parts", *short, "--until", 5)
        self.run_module("train", self.folder / "parts", *short)
        for name in RECIPES:
            whole, parts = (torch.load(self.folder / run / f"plate-{name}.pt") for run in ("whole", "parts"))
            self.assertGreater(whole["steps"], 5)
            torch.testing.assert_close(whole["network"], parts["network"], rtol=0, atol=0)
        models = ("-m", self.folder / "parts/plate-detector.onnx", "--reader", self.folder / "parts/plate-reader.onnx")
        self.assertEqual(len(self.read_car(*models, "--conf=0", "--max-det=1")), 1)
        self.assertIn("from seed 1", self.run_module("train", self.folder / "parts", "--seed", 2, status=1))

    def test_fine_tuning_teaches_a_new_way_to_read(self) -> None:
        """In this land the upper of two rows is no part of the registration."""
        for number in range(150):
            plate = invent_plate(Random(number), layout=TWO_ROWS)
            Image.fromarray(plate.picture).save(self.folder / f"{plate.rows[1].lower()}_{number}.PNG")
        tuned = self.folder / "tuned.onnx"
        printed = self.run_module("fine_tune", self.folder, tuned, "--margin", 0, 0, "--steps", 80)
        aside, after, before = (
            int(word) for word in printed.splitlines()[-1].replace(",", "").split() if word.isdigit()
        )
        self.assertEqual(before, 0)
        self.assertGreater(after, aside / 2)
        self.assertEqual(self.read_car("--reader", tuned), ["C2874HY"])

    def test_fine_tuning_names_what_is_wrong_with_the_crops(self) -> None:
        def refusal() -> str:
            return self.run_module("fine_tune", self.folder, self.folder / "tuned.onnx", status=1)

        blank = Image.fromarray(np.zeros((30, 90), np.uint8))
        for number in range(25):
            blank.save(self.folder / f"IMG_{number}.jpg")
        self.assertIn("pictures of 1 registrations", refusal())
        for number in range(25):
            blank.save(self.folder / f"AB-{number}.jpg")
        (self.folder / "AB-3.jpg").write_text("not a picture")
        self.assertIn("cannot read", refusal())
        blank.save(self.folder / "AB-3 (copy).jpg")
        self.assertIn("AB-3 (copy).jpg is not named after", refusal())
        self.assertFalse((self.folder / "tuned.onnx").exists())
