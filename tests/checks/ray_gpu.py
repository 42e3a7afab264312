"""thimble.ray on a local cluster whose one GPU is the host twin. scripts/checks/ray runs it through staging.py."""

import unittest
from unittest import mock

# First, since it sets what keeps Ray on this machine, which Ray reads as it is imported.
from ray_archive import HOME, start_cluster

# isort: split
import numpy as np
import pyarrow
import ray
from random_models import save_noise, save_random_detector

import thimble
import thimble.ray
from thimble._ray_worker import Worker, as_one_row, packed


def setUpModule() -> None:
    start_cluster(gpus=1)


class GpuTest(unittest.TestCase):
    def setUp(self) -> None:
        self.model = save_random_detector(HOME / "detector.onnx")
        self.detector = thimble.Detector(self.model)
        self.pictures = [str(save_noise(HOME / f"{seed:02}.png", seed)) for seed in range(24)]

    def test_workers_divide_the_gpu(self) -> None:
        bad = HOME / "10-cut.png"
        bad.write_bytes((HOME / "10.png").read_bytes()[:5000])
        rows = thimble.ray.detect([*self.pictures, bad], self.detector, workers=2, device="cuda").take_all()
        self.assertEqual([row["source"] for row in rows if row["error"]], [str(bad)])
        for picture in self.pictures:
            scores = [row["score"] for row in rows if row["source"] == picture]
            np.testing.assert_allclose(scores, self.detector.detect(picture).scores, 0, 1e-4)

    def test_the_pictures_of_a_task_go_in_batches(self) -> None:
        content, digest = packed(str(self.model), "full")
        worker = Worker([ray.put(content)], digest, {"device": "cuda"}, 1, "job")
        files = pyarrow.table({"path": self.pictures, "location": [path.encode() for path in self.pictures]})
        with mock.patch.object(thimble.Detector, "detect", side_effect=AssertionError("one went alone")):
            (rows,) = worker(as_one_row(files))
        self.assertEqual(set(rows["source"].to_pylist()), set(self.pictures))


if __name__ == "__main__":
    unittest.main()
