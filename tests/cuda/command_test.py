"""`--device` from the command line, in a copy of the build that has THIMBLE_CUDA_PLUGIN as its plug-in."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["THIMBLE_BUILD"])
HELPERS = Path("libexec/thimble")
REAL_PLUGIN = BUILD / HELPERS / "thimble-cuda.so"
DETECT = ["detect", "-m", str(ROOT / "models/plate-detector.onnx")]
CAR = ROOT / "examples/car.jpg"
VIDEO = ROOT / "examples/barrier.mp4"


class Device(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.prefix = Path(folder.name)
        shutil.copy(BUILD / "thimble", self.prefix)
        shutil.copytree(BUILD / HELPERS, self.prefix / HELPERS)
        shutil.copytree(ROOT / "models", self.prefix / "share/thimble/models")
        self.plugin = self.prefix / HELPERS / REAL_PLUGIN.name
        shutil.copy(os.environ["THIMBLE_CUDA_PLUGIN"], self.plugin)

    def thimble(
        self, *words: str | Path, status: int = 0, hides_gpus: bool = False
    ) -> subprocess.CompletedProcess[str]:
        variables = {"CUDA_VISIBLE_DEVICES": ""} if hides_gpus else {}
        command = [self.prefix / "thimble", *words]
        result = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, check=False)
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def expect_close(self, found: Any, expected: Any) -> None:
        if isinstance(expected, dict):
            self.assertEqual(found.keys(), expected.keys())
            self.expect_close(list(found.values()), list(expected.values()))
        elif isinstance(expected, list):
            self.assertEqual(len(found), len(expected))
            for pair in zip(found, expected, strict=True):
                self.expect_close(*pair)
        elif isinstance(expected, float):
            self.assertAlmostEqual(found, expected, delta=0.01 if expected <= 1 else 0.11)
        else:
            self.assertEqual(found, expected)

    def expect_as_on_cpu(self, *words: str | Path, options: Sequence[str] = ("--device=cuda",)) -> None:
        expected = self.thimble(*words).stdout
        self.assertIn('"box"', expected)
        result = self.thimble(*words, *options, "--stats")
        self.expect_close(*([json.loads(line) for line in text.splitlines()] for text in (result.stdout, expected)))
        # Only a run on the CPU predicts its resident set.
        self.assertNotIn("predicted", result.stderr)

    def test_pictures(self) -> None:
        self.expect_as_on_cpu(*DETECT, CAR)
        self.expect_as_on_cpu(*DETECT, CAR, options=["--device=auto"])
        self.expect_as_on_cpu("plates", CAR)

    @unittest.skipUnless((BUILD / HELPERS / "thimble-ffmpeg.so").exists(), "needs the FFmpeg plug-in")
    def test_video(self) -> None:
        self.expect_as_on_cpu(*DETECT, "--vid-stride=70", "--save", self.prefix / "saved", VIDEO)
        self.expect_as_on_cpu(
            "plates", "--vid-stride=8", "--max-frames=8", VIDEO, options=["--device=cuda", "--budget=20M"]
        )

    def test_budget(self) -> None:
        refusal = self.thimble(*DETECT, "--device=cuda", "--budget=1M", CAR, status=3).stderr
        smallest = re.findall(r"the smallest budget that works is (\S+)", refusal)[0]
        self.expect_as_on_cpu(*DETECT, CAR, options=["--device=cuda", "--budget", smallest])
        self.assertIn("predicted", self.thimble(*DETECT, "--device=auto", "--budget=40M", "--stats", CAR).stderr)

    def test_half_precision_stays_on_the_cpu(self) -> None:
        self.assertIn("predicted", self.thimble(*DETECT, "--device=auto", "--precision=half", "--stats", CAR).stderr)

    def expect_refusal(self, pattern: str) -> None:
        for command in (DETECT, ["plates"]):
            self.assertRegex(self.thimble(*command, "--device=cuda", CAR, status=1, hides_gpus=True).stderr, pattern)
            self.assertIn('"box"', self.thimble(*command, "--device=auto", CAR, hides_gpus=True).stdout)

    def test_no_plugin(self) -> None:
        self.plugin.write_text("not a library")
        self.expect_refusal("cannot load CUDA")
        self.plugin.unlink()
        self.expect_refusal("(?s)thimble-cuda.so is missing.*nvcc")

    @unittest.skipUnless(REAL_PLUGIN.exists(), "needs a build with CUDA")
    def test_no_driver_or_no_gpu(self) -> None:
        shutil.copy(REAL_PLUGIN, self.plugin)
        self.expect_refusal("cannot use CUDA: (no NVIDIA driver is installed|the NVIDIA driver finds no GPU)")

    def test_other_commands(self) -> None:
        self.assertIn("only detect and plates", self.thimble("classify", "--device=cuda", status=2).stderr)


if __name__ == "__main__":
    unittest.main()
