"""The smallest budgets, measured from outside: streamed weights, and the static program."""

import json
import re
import shutil
import subprocess
import unittest
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from colorimeter import SIDE, THIMBLE
from command_case import CommandCase, lines_of, model_of
from onnx import helper, numpy_helper

MIB = 1 << 20
CHANNELS = 256  # A 1 x 1 layer has a quarter of a MiB.
HAS_STATIC_PROGRAM = (Path(THIMBLE).parent / "libexec/thimble/thimble-static").exists()


def save_classifier(path: Path, mib: float, seed: int = 0) -> None:
    random = np.random.default_rng(seed)
    nodes = [helper.make_node("AveragePool", ["x"], ["t0"], kernel_shape=[4, 4], strides=[4, 4])]
    weights = []
    for layer in range(int(4 * mib) + 1):
        inputs = CHANNELS if layer else 3
        filters = random.normal(0, inputs**-0.5, (CHANNELS, inputs, 1, 1)).astype(np.float32)
        weights.append(numpy_helper.from_array(filters, f"w{layer}"))
        nodes.append(helper.make_node("Conv", [f"t{layer}", f"w{layer}"], [f"t{layer + 1}"]))
    nodes.append(helper.make_node("GlobalAveragePool", [nodes[-1].output[0]], ["means"]))
    nodes.append(helper.make_node("Flatten", ["means"], ["y"]))
    onnx.save(model_of(nodes, [1, 3, SIDE, SIDE], tuple(weights)), path)


class Floor(CommandCase):
    def classifying(self, model: str, *words: Any) -> list[Any]:
        return ["classify", "-m", model, "--preprocess", "yolo", "--threads", "2", *words]

    def named_budget(self, model: str, budget: str) -> int:
        refusal = self.thimble(*self.classifying(model, "--budget", budget, "a.png"), status=3).stderr.decode()
        return int(float(re.findall(r"the smallest budget that works is ([\d.]+)M", refusal)[0]) * MIB)

    def classify_within(self, model: str, budget: int) -> list[Any]:
        timer = ("/usr/bin/time", "-o", "peak", "-f", "%M")
        result = self.thimble(*self.classifying(model, "--budget", str(budget), "a.png"), under=timer)
        self.assertLessEqual(int((self.folder / "peak").read_text()) * 1024, budget)
        return lines_of(result)

    def plan(self, model: str, *words: str) -> Any:
        return json.loads(self.thimble("plan", model, "--json", "--threads", "2", *words).stdout)

    def test_a_packed_model_larger_than_its_budget_gives_the_same_scores(self) -> None:
        save_classifier(self.folder / "large.onnx", 24)
        self.thimble("pack", "large.onnx", "-o", "large.thimble")
        self.assertGreater(self.named_budget("large.onnx", "1M"), 24 * MIB)
        smallest = self.named_budget("large.thimble", "1M")
        self.assertLess(smallest, 10 * MIB)
        expected = lines_of(self.thimble(*self.classifying("large.thimble", "a.png")))
        for budget in (smallest, 12 * MIB, 20 * MIB):
            self.assertEqual(self.classify_within("large.thimble", budget), expected)

        tight, looser, free = (self.plan("large.thimble", "--budget", size) for size in ("12M", "20M", "40M"))
        self.assertGreater(tight["read_bytes"], looser["read_bytes"])
        self.assertGreaterEqual(looser["read_bytes"] + looser["weight_bytes"], 24 * MIB)
        self.assertEqual(tight["read_bytes"], sum(layer["read_bytes"] for layer in tight["layers"]))
        self.assertEqual(free["read_bytes"], 0)
        self.assertIn(b"for each frame", self.thimble("plan", "large.thimble", "--budget", "12M").stdout)

    def test_named_budgets_work_on_both_sides_of_the_restart(self) -> None:
        for mib in (0, 8.5, 9.5, 10.5, 12):
            with self.subTest(mib):
                save_classifier(self.folder / "model.onnx", mib)
                named = self.named_budget("model.onnx", "1M")
                planned = self.plan("model.onnx")["smallest_budget_bytes"]
                for budget in {named, planned, max(named, 16 * MIB - 4096), max(named, 16 * MIB)}:
                    self.classify_within("model.onnx", budget)

    @unittest.skipUnless(HAS_STATIC_PROGRAM, "there is no static C library")
    def test_a_tight_budget_is_not_charged_for_shared_libraries(self) -> None:
        tight, loose = (self.plan("means.onnx", "--budget", size)["code_bytes"] for size in ("15M", "16M"))
        self.assertLess(tight, loose)

    def test_mem_run_still_sees_a_command_with_a_tight_budget(self) -> None:
        result = self.thimble("mem", "run", "--", THIMBLE, *self.detect, "--budget", "15M", "a.png")
        self.assertIn(b"CandidateList", result.stderr + result.stdout)

    def test_a_picture_on_a_pipe_outlasts_the_restart(self) -> None:
        command = [THIMBLE, *self.detect, "--budget", "12M", "-"]
        picture = (self.folder / "a.png").read_bytes()
        piped = subprocess.run(command, input=picture, capture_output=True, check=True)
        expected = lines_of(self.thimble(*self.detect, "a.png"))[0]["detections"]
        self.assertEqual(lines_of(piped)[0]["detections"], expected)

    def test_cp_over_a_model_in_use_gives_its_scores_or_says_so(self) -> None:
        for name, seed in (("first", 0), ("second", 1)):
            save_classifier(self.folder / f"{name}.onnx", 1, seed)
            self.thimble("pack", f"{name}.onnx", "-o", f"{name}.thimble")
        # The pipe fills, so the command cannot finish before the copy.
        command = [THIMBLE, *self.classifying("first.thimble", *["a.png"] * 600)]
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            assert process.stdout is not None
            expected = json.loads(process.stdout.readline())
            shutil.copyfile(self.folder / "second.thimble", self.folder / "first.thimble")
            lines = [json.loads(line) for line in process.stdout]
        self.assertEqual(process.returncode, 1)
        self.assertIn("first.thimble changed while it was in use", lines[-1]["error"])
        self.assertEqual([line for line in lines if line != expected and "error" not in line], [])


if __name__ == "__main__":
    unittest.main(verbosity=2)
