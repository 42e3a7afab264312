"""What the tests of the front ends on the host twin share. ../staging.py runs them."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from random_models import save_noise, save_random_detector
from running import THIMBLE

DRIVER = Path(os.environ["THIMBLE_BUILD"]) / "tests/cuda/front_ends/cuda_library_driver"
FAULTY_GPU = {"THIMBLE_TWIN_SKIPS_POOLS": "1"}
# Nearly all of such a detector's memory is weights.
HEAVY_CHANNELS = 384
HEAVY_WEIGHT_BYTES = 4 * 9 * HEAVY_CHANNELS**2
ROOM_FOR_ONE_COPY = {"THIMBLE_TWIN_MEMORY": str(HEAVY_WEIGHT_BYTES * 7 // 4)}


class GpuCase(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.model = save_random_detector(self.folder / "light.onnx")
        self.pictures = [save_noise(self.folder / f"{seed}.png", seed) for seed in range(6)]

    def heavy_model(self) -> Path:
        return save_random_detector(self.folder / "heavy.onnx", channels=HEAVY_CHANNELS)

    def thimble(self, *words: object) -> subprocess.CompletedProcess[str]:
        command = [THIMBLE, *map(str, words)]
        result = subprocess.run(command, capture_output=True, text=True, cwd=self.folder, check=False)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result

    def lines(self, *words: object) -> list[Any]:
        return [json.loads(line) for line in self.thimble(*words).stdout.splitlines()]

    def drive(self, *words: object) -> Any:
        return json.loads(subprocess.check_output([DRIVER, *map(str, words)]))
