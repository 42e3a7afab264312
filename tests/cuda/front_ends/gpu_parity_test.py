"""Every front end and command obeys the device, and gives the CPU's answers there."""

import json
import os
import subprocess
import sys
import unittest
from dataclasses import replace
from unittest import mock

import numpy as np
from front_ends import FRONT_ENDS, Job, ask_command
from gpu_case import DRIVER, FAULTY_GPU, GpuCase
from odd_models import save_reader
from parity_test import BOX_MARGINS, ParityCase
from random_models import INPUT, SIDE, save_noise, save_random_classifier, save_random_detector
from shape_models import Graph

TOO_SMALL = "(?s)does not fit the memory budget on the .*the smallest budget that works"


class FrontEnds(ParityCase):
    def setUp(self) -> None:
        super().setUp()
        objects = Job(save_noise(self.folder / "noise.png"), save_random_detector(self.folder / "detector.onnx"))
        self.jobs = objects, replace(objects, reader=save_reader(self.folder / "reader.onnx"))

    def test_each_names_a_budget_for_the_gpu_and_then_finds_what_the_cpu_does(self) -> None:
        for job in self.jobs:
            expected = ask_command(job).found
            self.assertGreater(len(expected), 10)
            for name, ask in FRONT_ENDS.items():
                with self.subTest(name, reader=job.reader):
                    refusal = ask(replace(job, device="cuda", budget_bytes=1024))
                    self.assertRegex(refusal.error or "it was accepted", TOO_SMALL)
                    answer = ask(replace(job, device="cuda", budget_bytes=refusal.needed_bytes or 0))
                    self.assertIsNone(answer.error)
                    for found, wanted in zip(answer.found, expected, strict=True):
                        self.assert_alike(wanted, found, BOX_MARGINS[name])

    def test_a_faulty_gpu_is_an_error_or_gives_the_cpu(self) -> None:
        expected = ask_command(self.jobs[0]).found
        with mock.patch.dict(os.environ, FAULTY_GPU):
            for name in FRONT_ENDS.keys() - {"Python"}:
                with self.subTest(name):
                    self.assertIn("pool", FRONT_ENDS[name](replace(self.jobs[0], device="cuda")).error or "")
                    self.assertEqual(len(FRONT_ENDS[name](replace(self.jobs[0], device="auto")).found), len(expected))
            # This process may have loaded a sound one.
            script = (
                "import thimble; thimble.PlateReader(device='auto'); print('auto'); thimble.PlateReader(device='cuda')"
            )
            result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
            self.assertEqual(result.stdout, "auto\n")
            self.assertRegex(result.stderr, "Error: .*pool")


class Commands(GpuCase):
    def test_classify(self) -> None:
        words = "classify", "-m", save_random_classifier(self.folder / "classifier.onnx"), self.pictures[0]
        found, expected = (self.lines(*words, f"--device={device}")[0]["classes"] for device in ("cuda", "cpu"))
        self.assertEqual([each["class"] for each in found], [each["class"] for each in expected])
        np.testing.assert_allclose([each["score"] for each in found], [each["score"] for each in expected], 1e-4)
        self.assertIn("on the GPU", self.thimble(*words, "--device=cuda", "--budget=4M", "--stats").stderr)

    def test_run_and_dense(self) -> None:
        graph = Graph()
        levels = graph.save(self.folder / "levels.onnx", INPUT["images"], [graph.conv("images", 3, 2)])
        np.save(self.folder / "x.npy", np.random.default_rng(0).random(INPUT["images"], np.float32))
        for words in (["run", levels, "-i", "x.npy"], ["dense", "-m", levels, "--type=npy", self.pictures[0]]):
            results = []
            for device in ("cuda", "cpu"):
                output = self.folder / f"{words[0]}-{device}"
                stats = self.thimble(*words, "-o", output, f"--device={device}", "--stats").stderr
                self.assertEqual("on the GPU" in stats, device == "cuda")
                results.append(np.load(next(output.iterdir())))
            np.testing.assert_allclose(results[0], results[1], 0, 1e-4)

    def test_plan_shows_what_is_left_to_the_cpu(self) -> None:
        graph = Graph()
        summed = graph("CumSum", graph.conv("images", 3, 8), np.array(1, np.int64))
        model = graph.save(self.folder / "sums.onnx", INPUT["images"], [graph.conv(summed, 8, 8)])
        words = "plan", model, "--for=run", "--device=cuda"
        self.assertRegex(self.thimble(*words).stdout, r"(?s)CumSum +on the CPU.*\d layers? on the CPU")
        plan = json.loads(self.thimble(*words, "--json").stdout)
        places = {(layer["operators"], layer["left_to_cpu"]) for layer in plan["layers"]}
        self.assertLessEqual({("Conv", False), ("CumSum", True)}, places)

    def test_the_graph_builder(self) -> None:
        result = self.drive("blur", self.pictures[0])
        self.assertEqual(result["values"], 3 * SIDE**2)
        self.assertLess(result["difference"], 1e-3)
        faulty = subprocess.run(
            [DRIVER, "blur", self.pictures[0]], env=os.environ | FAULTY_GPU, capture_output=True, text=True, check=False
        )
        self.assertIn("pool", faulty.stderr)


if __name__ == "__main__":
    unittest.main()
