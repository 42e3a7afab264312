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

from staging import BUILD, HELPERS, PLUGIN, ROOT, stage_programs

REAL_PLUGIN = BUILD / PLUGIN
IS_TWIN = Path(os.environ["THIMBLE_CUDA_PLUGIN"]).name != PLUGIN.name
MODEL = str(ROOT / "models/plate-detector.onnx")
SMALL = "--imgsz=320"
DETECT = ["detect", "-m", MODEL, SMALL]
PLATES = ["plates", SMALL]
CAR = ROOT / "examples/car.jpg"
VIDEO = ROOT / "examples/barrier.mp4"


class Device(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.prefix = Path(folder.name)
        stage_programs(self.prefix)
        self.plugin = self.prefix / PLUGIN

    def thimble(self, *words: str | Path, status: int = 0, **variables: str) -> subprocess.CompletedProcess[str]:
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
        self.assertRegex(
            result.stderr, r"(?s)of that on the GPU.*types +float32 in.*arena.*on the GPU.*context.*peak RSS"
        )
        # Only a run on the CPU predicts its resident set.
        self.assertNotIn("predicted", result.stderr)

    def test_pictures(self) -> None:
        self.expect_as_on_cpu(*DETECT, CAR)
        self.expect_as_on_cpu(*DETECT, CAR, options=["--device=auto"])
        self.expect_as_on_cpu(*PLATES, CAR)

    @unittest.skipUnless((BUILD / HELPERS / "thimble-ffmpeg.so").exists(), "needs the FFmpeg plug-in")
    def test_video(self) -> None:
        self.expect_as_on_cpu(*DETECT, "--vid-stride=70", "--save", self.prefix / "saved", VIDEO)
        # FFmpeg alone would not fit this budget, if it were the host's.
        self.expect_as_on_cpu(*DETECT, "--vid-stride=70", VIDEO, options=["--device=cuda", "--budget=8M"])
        self.expect_as_on_cpu(
            *PLATES, "--vid-stride=8", "--max-frames=8", VIDEO, options=["--device=cuda", "--budget=20M"]
        )

    def test_budget(self) -> None:
        refusal = self.thimble(*DETECT, "--device=cuda", "--budget=1M", CAR, status=3).stderr
        smallest = re.findall(r"the smallest budget that works is (\S+)", refusal)[0]
        self.expect_as_on_cpu(*DETECT, CAR, options=["--device=cuda", "--budget", smallest])
        # The reader then runs on the CPU.
        self.expect_as_on_cpu(*PLATES, CAR, options=["--device=cuda", "--budget", smallest])
        self.assertIn("predicted", self.thimble(*DETECT, "--device=auto", "--budget=40M", "--stats", CAR).stderr)

    def test_half_precision(self) -> None:
        result = self.thimble(*PLATES, "--device=auto", "--precision=half", "--stats", CAR)
        self.assertIn("C2874HY", result.stdout)
        self.assertIn("on the GPU", result.stderr)
        if IS_TWIN:  # An older GPU has no tensor cores.
            self.assertRegex(result.stderr, "types .*float16 in")

    def test_plan(self) -> None:
        words = "plan", MODEL, SMALL, "--device=cuda"
        plan = json.loads(self.thimble(*words, "--json", "--html", self.prefix / "plan.html").stdout)
        self.assertEqual(plan["device"], "cuda")
        parts = [plan[f"{part}_bytes"] for part in ("code", "weight", "arena", "buffer")]
        self.assertEqual(sum(parts), plan["predicted_peak_bytes"])
        self.assertIn("outside the budget", (self.prefix / "plan.html").read_text())
        self.assertIn("outside the budget", self.thimble(*words).stdout)
        refusal = self.thimble(*DETECT, "--device=cuda", f"--budget={sum(parts) - 1}", CAR, status=3).stderr
        self.assertIn(f"the smallest budget that works is {plan['smallest_budget_bytes'] / 2**20:g}M", refusal)
        self.thimble(*DETECT, "--device=cuda", f"--budget={sum(parts)}", CAR)

    def test_bench(self) -> None:
        for work, key in ((["--imgsz=64"], "output_mean"), ([SMALL, "--image", str(CAR)], "detections")):
            words = "bench", MODEL, *work, "--runs=1", "--json"
            expected = json.loads(self.thimble(*words).stdout)
            found = json.loads(self.thimble(*words, "--device=cuda", "--budget=8M", "--profile").stdout)
            self.expect_close(found[key], expected[key])
            self.assertEqual((found["device"], expected["device"]), ("cuda", "cpu"))
            self.assertEqual(found.keys() - expected.keys(), {"gpu_ms_median", "context_bytes", "layers"})
            self.assertTrue(0 < found["gpu_ms_median"] <= found["latency_ms_median"])
        self.assertIn("GPU memory", self.thimble("bench", MODEL, "--imgsz=64", "--runs=1", "--device=cuda").stdout)

    def test_val(self) -> None:
        words = "val", "-m", MODEL, SMALL, "--against", MODEL, CAR, "--json", "--device=cuda"
        self.assertEqual(json.loads(self.thimble(*words).stdout)["map50"], 1)
        self.assertIn("the memory budget on the", self.thimble(*words, "--budget=1M", status=3).stderr)

    def expect_refusal(self, pattern: str, status: int = 1, **variables: str) -> None:
        variables["CUDA_VISIBLE_DEVICES"] = ""
        for command in (DETECT, PLATES):
            self.assertRegex(self.thimble(*command, "--device=cuda", CAR, status=status, **variables).stderr, pattern)
            self.assertIn('"box"', self.thimble(*command, "--device=auto", CAR, status=0, **variables).stdout)

    @unittest.skipUnless(IS_TWIN, "only the twin can be made faulty")
    def test_faulty_gpu(self) -> None:
        self.expect_refusal("the kernel for pool gives wrong", THIMBLE_TWIN_SKIPS_POOLS="1")

    @unittest.skipUnless(IS_TWIN, "only the twin can be made small")
    def test_no_room(self) -> None:
        plan = json.loads(self.thimble("plan", MODEL, SMALL, "--device=cuda", "--json").stdout)
        peak_bytes = plan["predicted_peak_bytes"]
        self.expect_refusal("does not fit the memory of the", 3, THIMBLE_TWIN_MEMORY=str(peak_bytes - 1))
        # Each of the two networks would fit alone.
        result = self.thimble(
            *PLATES, "--device=auto", "--stats", CAR, status=0, THIMBLE_TWIN_MEMORY=str(peak_bytes + 2**16)
        )
        self.assertIn("C2874HY", result.stdout)
        self.assertIn("on the GPU", result.stderr)

    def test_no_plugin(self) -> None:
        self.plugin.write_text("not a library")
        self.expect_refusal("cannot load CUDA")
        self.plugin.unlink()
        self.expect_refusal("(?s)thimble-cuda.so is missing.*nvcc")

    @unittest.skipUnless(REAL_PLUGIN.exists(), "needs a build with CUDA")
    def test_no_driver_or_no_gpu(self) -> None:
        shutil.copy(REAL_PLUGIN, self.plugin)
        self.expect_refusal("cannot use CUDA: (no NVIDIA driver is installed|the NVIDIA driver finds no GPU)")


if __name__ == "__main__":
    unittest.main()
