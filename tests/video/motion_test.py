"""`--motion` on compressed video, and `plates` on pipes and with `--save`."""

import json
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
from budgets import Runner
from colorimeter import ROOT, THIMBLE
from PIL import Image, ImageDraw

RATE = 10
WIDTH, HEIGHT = 320, 240


class MotionTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def encode(self, name: str, frames: list[Image.Image], options: str = "-preset veryfast") -> Path:
        size = "{}x{}".format(*frames[0].size)
        command = f"ffmpeg -v error -f rawvideo -pix_fmt rgb24 -s {size} -r {RATE} -i - -threads 1 {options}"
        pixels = b"".join(frame.convert("RGB").tobytes() for frame in frames)
        subprocess.run([*command.split(), self.folder / name], input=pixels, check=True)
        return self.folder / name

    def plates(self, *arguments: object, content: bytes = b"") -> list[Any]:
        command = [THIMBLE, "plates", "--threads", "1", *map(str, arguments)]
        result = subprocess.run(command, input=content, cwd=self.folder, capture_output=True, check=False)
        self.assertEqual(result.returncode, 0, result.stderr)
        return [json.loads(line) for line in result.stdout.splitlines()]

    def visit(self, standing: int, gone: int) -> list[Image.Image]:
        car = Image.open(ROOT / "examples/car.jpg").resize((480, 360))
        return [car] * standing + [Image.new("RGB", car.size, "grey")] * gone

    def test_a_noisy_yard_with_a_clock_is_skipped_until_something_comes(self) -> None:
        random = np.random.default_rng(1)
        yard = np.asarray(Image.open(ROOT / "examples/coffee.jpg").convert("L").resize((WIDTH, HEIGHT)))
        frames = []
        for number in range(14 * RATE):
            light = 1 - number / 1000 if number < 8 * RATE else 0.75
            frame = Image.fromarray((yard * light + random.normal(0, 5, yard.shape)).clip(0, 255).astype(np.uint8))
            canvas = ImageDraw.Draw(frame)
            canvas.text((200, 6), f"12:00:{number // RATE + 3:02}", 255, font_size=16)
            left = 4 * (number - 12 * RATE) - 30
            canvas.rectangle((left, 150, left + 29, 170), 150)
            frames.append(frame)
        path = self.encode("yard.mp4", frames, "-pix_fmt yuv420p -preset veryfast -g 10")
        run = Runner(self.folder).run(None, "--motion", "--motion-heartbeat", 100, path)
        looked = [line["frame"] for line in run.lines if line["frame"] >= 6 * RATE]
        self.assertIn(looked[0], range(12 * RATE + 1, 12 * RATE + 4), looked)
        self.assertEqual(looked, list(range(looked[0], 14 * RATE)))

    def test_a_vehicle_that_waits_is_reported_once_and_saved(self) -> None:
        path = self.encode("visit.mp4", self.visit(5 * RATE, 3 * RATE), "-pix_fmt yuv420p -preset ultrafast")
        [vehicle] = self.plates("--motion", "--repeat", 0, "--save", "out", path)
        self.assertNotEqual(vehicle["text"], "")
        self.assertLess(vehicle["sightings"], RATE)
        self.assertAlmostEqual(vehicle["last_seen"], 4.9)
        probe = [
            "ffprobe",
            "-v",
            "error",
            "-count_packets",
            "-show_entries",
            "stream=nb_read_packets",
            "-of",
            "csv=p=0",
        ]
        saved = int(subprocess.check_output([*probe, self.folder / "out/visit.mp4"]))
        self.assertIn(saved, range(vehicle["sightings"] + 1, 3 * RATE))

    def test_pipes_give_vehicles(self) -> None:
        mjpeg, h264 = (self.encode(name, self.visit(4, 1), "-q:v 2").read_bytes() for name in ("a.mjpeg", "a.h264"))
        [vehicle] = self.plates("--budget", "16M", "--save-crops", "crops", "-", content=mjpeg)
        self.assertEqual(vehicle["sightings"], 3)
        with Image.open(self.folder / vehicle["crop"]) as crop:
            self.assertGreater(crop.width, 20)
        for content, options in ((mjpeg, ["--report", "gone"]), (mjpeg, ["--motion"]), (h264, [])):
            self.assertEqual([line["text"] for line in self.plates(*options, "-", content=content)], [vehicle["text"]])


if __name__ == "__main__":
    unittest.main()
