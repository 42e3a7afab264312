"""The frames of several cameras go as one batch, in the commands, the library and the service."""

import functools
import http.server
import json
import re
import threading
import unittest
from pathlib import Path
from typing import Any

import numpy as np
from gpu_case import HEAVY_WEIGHT_BYTES, GpuCase
from PIL import Image
from running import CAR, THIMBLE
from site_case import KEY, Service, wait_until

QUICK = "--poll=0.02", "--hwaccel=none"


class Snapshots(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass


class CamerasTest(GpuCase):
    """Each camera always shows one picture, and has the next ready long before the twin is."""

    def setUp(self) -> None:
        super().setUp()
        handler = functools.partial(Snapshots, directory=str(self.folder))
        self.server = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(self.server.shutdown)
        self.cameras = [self.camera(path.stem, Image.open(path)) for path in self.pictures[:3]]

    def camera(self, name: str, picture: Image.Image) -> str:
        picture.save(self.folder / f"{name}.jpg")
        return f"http://127.0.0.1:{self.server.server_port}/{name}.jpg"

    def scores_on_cpu(self, model: Path) -> dict[str, list[float]]:
        result = self.thimble("detect", "-m", model, *QUICK, "--max-frames=2", "--stats", *self.cameras)
        self.assertNotIn("batches", result.stderr)
        lines = map(json.loads, result.stdout.splitlines())
        return {line["source"]: [each["score"] for each in line["detections"]] for line in lines}

    def test_detect(self) -> None:
        model = self.heavy_model()
        expected = self.scores_on_cpu(model)
        result = self.thimble(
            "detect", "-m", model, "--device=cuda", *QUICK, "--max-frames=4", "--stats", *self.cameras
        )
        lines = [json.loads(line) for line in result.stdout.splitlines()]
        self.assertCountEqual([line["source"] for line in lines], self.cameras * 4)
        for line in lines:
            np.testing.assert_allclose(
                [each["score"] for each in line["detections"]], expected[line["source"]], 0, 2e-4
            )
        batches, frames = map(int, re.findall(r"batches +(\d+) +with (\d+) frames", result.stderr)[0])
        self.assertTrue(2 * batches <= frames <= 3 * batches)

    def test_the_library(self) -> None:
        model = self.heavy_model()
        expected = self.scores_on_cpu(model)
        rounds = self.drive("objects", model, *self.cameras)
        self.assertEqual(max(map(len, rounds)), 3)
        for frames in rounds:
            self.assertEqual(len({frame["camera"] for frame in frames}), len(frames))
            for frame in frames:
                np.testing.assert_allclose(frame["scores"], expected[self.cameras[frame["camera"]]], 0, 2e-4)

    def test_plates(self) -> None:
        car = Image.open(CAR).crop((320, 440, 640, 536))
        cameras = self.camera("car", car), self.camera("empty", Image.new("RGB", car.size)), self.camera("same", car)
        words = "plates", "--device=cuda", "--imgsz=320", *QUICK, "--max-frames=3", "--gap=60", "--stats"
        result = self.thimble(*words, *cameras)
        read = [(line["source"], line["text"]) for line in map(json.loads, result.stdout.splitlines())]
        self.assertCountEqual(read, [(cameras[0], "C2874HY"), (cameras[2], "C2874HY")])
        self.assertIn("batches", result.stderr)
        self.assertEqual(self.drive("vehicles", cameras[0], cameras[2]), {"0": "C2874HY", "1": "C2874HY"})

    def watch(self, motion: bool) -> Service:
        """The third camera has a threshold of its own, and so another task."""
        model = str(self.heavy_model())
        cameras = {
            str(index): {
                "source": source,
                "poll": 0.02,
                "hwaccel": "none",
                "motion": motion,
                "detect": {"model": model, "confidence": least},
            }
            for index, (source, least) in enumerate(zip(self.cameras, (0.6, 0.6, 0.65), strict=True))
        }
        config = self.folder / "watch.yaml"
        config.write_text(
            json.dumps({"cameras": cameras, "device": "cuda", "threads": 1, "page": {"key": KEY, "port": 0}})
        )
        return Service([THIMBLE, "watch", str(config)])

    def test_the_service(self) -> None:
        expected = self.scores_on_cpu(self.heavy_model())
        with self.watch(motion=False) as service:
            wait_until(lambda: service.metric("gpu_batches_total") >= 3)
            self.assertTrue(1 < service.metric("gpu_weight_bytes") / HEAVY_WEIGHT_BYTES < 1.2)
            told: set[str] = set()
            while len(told) < len(self.cameras):
                event = service.next_event("present")
                scores = np.array(expected[self.cameras[int(event["camera"])]])
                self.assertLess(np.abs(scores - event["score"]).min(), 2e-4)
                told.add(event["camera"])

    def test_frames_that_the_gate_skips_are_in_no_batch(self) -> None:
        with self.watch(motion=True) as service:
            wait_until(lambda: service.metric("frames_total") > 2 * service.metric("frames_looked_at_total") + 30)
            self.assertLessEqual(service.metric("gpu_batched_frames_total"), service.metric("frames_looked_at_total"))


if __name__ == "__main__":
    unittest.main()
