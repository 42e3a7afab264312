"""thimble.ray on a local cluster. scripts/checks/ray runs it."""

import os
import shutil
import signal
import tempfile
import time
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

HOME = Path(tempfile.mkdtemp())
os.environ |= {
    "HOME": str(HOME),
    "XDG_CACHE_HOME": str(HOME / "cache"),
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Keeps the node on loopback, on Linux too.
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
}
# Unless this names a provider, Ray asks the clouds' metadata services, even with its statistics off.
(HOME / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")

# ruff: noqa: E402
import numpy as np
import pyarrow.parquet
import ray
from head_models import FAMILIES
from PIL import Image
from python_case import BARRIER, CAR, PLATE_DETECTOR
from shape_models import save_shape_model

import thimble
import thimble.ray

COLUMNS = "source frame time width height class label score x1 y1 x2 y2 error"
STRIDE = 2


def start_cluster(gpus: int) -> None:
    unittest.addModuleCleanup(shutil.rmtree, HOME, ignore_errors=True)
    ray.init(
        address="local",
        num_cpus=3,
        num_gpus=gpus,
        resources={"TPU": 0},
        include_dashboard=False,
        object_store_memory=200 << 20,
        logging_level="ERROR",
        _temp_dir=str(HOME / "ray"),
    )
    unittest.addModuleCleanup(ray.shutdown)


def setUpModule() -> None:
    start_cluster(gpus=0)


def descendants(pid: int) -> list[int]:
    children = [int(word) for path in Path(f"/proc/{pid}/task").glob("*/children") for word in read(path).split()]
    return children + [each for child in children for each in descendants(child)]


def read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def model_mappings() -> dict[int, list[list[str]]]:
    """The fields of /proc/PID/maps for the packed model, in each of our cluster's processes that has it."""
    lines = {pid: read(Path(f"/proc/{pid}/maps")).splitlines() for pid in descendants(os.getpid())}
    cache = os.environ["XDG_CACHE_HOME"]
    found = {pid: [line.split() for line in maps if cache in line] for pid, maps in lines.items()}
    return {pid: fields for pid, fields in found.items() if fields}


def has_video_open(pid: int) -> bool:
    return any(os.path.realpath(link).endswith(".mp4") for link in Path(f"/proc/{pid}/fd").glob("*"))


def results(rows: list[dict[str, Any]]) -> Counter[tuple[Any, ...]]:
    return Counter((row["source"], row["frame"], row["score"], row["x1"]) for row in rows if row["error"] is None)


class ArchiveTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=HOME))
        self.archive = self.folder / "archive"
        (self.archive / "deeper").mkdir(parents=True)
        self.detector = thimble.Detector(PLATE_DETECTOR, threads=1, input_size=320)

    def fill(self, pictures: int, videos: int) -> Counter[tuple[Any, ...]]:
        """Returns what one process finds in the good files."""
        for number in range(pictures):
            Image.open(CAR).rotate(number / 10).save(self.archive / f"{number}.jpg")
        for number in range(videos):
            shutil.copy(BARRIER, self.archive / "deeper" / f"{number}.mp4")
        Image.new("RGB", (50, 40)).save(self.archive / "nothing.webp")
        shutil.copy(CAR, self.archive / "deeper" / "0.jpg")

        expected: Counter[tuple[Any, ...]] = Counter()
        for path in self.archive.rglob("*.*"):
            frames: Any = thimble.Video(path, stride=STRIDE) if path.suffix == ".mp4" else [path]
            for frame in frames:
                found = self.detector(frame)
                boxes = list(zip(found.scores.tolist(), found.boxes[:, 0].tolist(), strict=True)) or [(None, None)]
                expected.update((str(path), getattr(frame, "number", 0), *box) for box in boxes)

        (self.archive / "cut.jpg").write_bytes(CAR.read_bytes()[:4096])
        (self.archive / "bad.mp4").write_text("no video")
        (self.archive / "notes.txt").write_text("no picture")
        return expected

    def test_a_cluster_without_a_gpu(self) -> None:
        with self.assertRaisesRegex(thimble.Error, "the Ray cluster has no GPU"):
            thimble.ray.detect(CAR, self.detector, device="cuda")
        (row,) = thimble.ray.detect(CAR, self.detector, workers=1, device="auto").take_all()
        self.assertEqual(row["score"], self.detector.detect(CAR).scores[0])

    def test_a_killed_worker_loses_and_doubles_nothing(self) -> None:
        expected = self.fill(pictures=60, videos=6)
        (self.archive / os.fsdecode(b"empty\xff.png")).touch()
        sources = [self.archive, self.archive / "0.jpg", self.folder / "absent.jpg"]
        output = self.folder / "results"
        with ThreadPoolExecutor() as pool:
            job = pool.submit(thimble.ray.write_parquet, sources, self.detector, output, workers=2, stride=STRIDE)
            while len(workers := model_mappings()) < 2 or not (busy := list(filter(has_video_open, workers))):
                self.assertFalse(job.done() and not job.result(), "it ended before a worker could be killed")
                time.sleep(0.02)
            os.kill(busy[0], signal.SIGKILL)
            job.result()

        # Read-only, and of one inode: the kernel holds one copy.
        self.assertEqual(len({(fields[1][:2], fields[4]) for each in workers.values() for fields in each}), 1)
        self.assertEqual(workers[busy[0]][0][1][:2], "r-")

        table = pyarrow.parquet.read_table(output)
        self.assertEqual(table.column_names, [*COLUMNS.split(), "keypoints"])
        rows = table.to_pylist()
        self.assertEqual(results(rows), expected)
        errors = sorted((Path(row["source"]).name, row["error"]) for row in rows if row["error"])
        self.assertEqual([name for name, _ in errors], ["absent.jpg", "bad.mp4", "cut.jpg", r"empty\xff.png"])
        self.assertRegex(errors[2][1], "^JPEG data ends at byte 4096")
        print(f"\n{len(rows)} rows; killed {busy[0]} inside a video")

        with self.assertRaisesRegex(thimble.Error, "exists already"):
            thimble.ray.write_parquet(sources, self.detector, output)

    def test_a_dataset_of_bytes_and_a_damaged_cache(self) -> None:
        expected = self.fill(pictures=3, videos=1)
        self.assertEqual(thimble.ray.detect(CAR, self.detector, workers=1).count(), 1)
        [cached] = (HOME / "cache" / "thimble").glob("*.thimble")
        cached.write_bytes(b"damaged")

        files = ray.data.read_binary_files(str(self.archive), include_paths=True)
        rows = thimble.ray.detect(files, self.detector, stride=STRIDE).take_all()
        self.assertEqual(results(rows), expected)
        self.assertEqual(
            sorted(Path(row["source"]).name for row in rows if row["error"]), ["bad.mp4", "cut.jpg", "notes.txt"]
        )

    def test_a_file_that_kills_every_worker_is_an_error_row(self) -> None:
        killed: set[int] = set()
        with ThreadPoolExecutor() as pool:
            slow = thimble.Detector(PLATE_DETECTOR, input_size=1280)
            job = pool.submit(thimble.ray.detect([BARRIER, CAR], slow, workers=1).take_all)
            while not job.done():
                for worker in set(filter(has_video_open, model_mappings())) - killed:
                    os.kill(worker, signal.SIGKILL)
                    killed.add(worker)
                time.sleep(0.05)
        outcomes = {row["source"]: row["error"] for row in job.result()}
        self.assertEqual(outcomes, {str(BARRIER): "3 workers died while reading it", str(CAR): None})
        self.assertEqual(len(killed), 3)

    def test_only_a_model_with_shapes_has_one_more_column(self) -> None:
        plain = thimble.Detector(FAMILIES["v8 maps"].write(self.folder / "boxes.onnx"), threads=1)
        self.assertEqual(list(thimble.ray.detect(CAR, plain, workers=1).take(1)[0]), COLUMNS.split())
        for shape, column in (("masks", "mask"), ("keypoints", "keypoints")):
            detector = thimble.Detector(save_shape_model(self.folder / f"{shape}.onnx", f"v8 {shape}"), threads=1)
            row = max(thimble.ray.detect(CAR, detector, workers=1).take_all(), key=lambda row: row["score"])
            self.assertEqual(list(row), [*COLUMNS.split(), column])
            best = detector(CAR)[0]
            np.testing.assert_allclose(row[column], best.mask.counts if best.mask else np.asarray(best.keypoints))

    def test_what_cannot_work_is_refused_before_any_worker_starts(self) -> None:
        with self.assertRaisesRegex(thimble.Error, "no pictures or videos"):
            thimble.ray.detect(self.archive, self.detector)
        with self.assertRaisesRegex(ValueError, r"me:\*\*\*@.* is not a file"):
            thimble.ray.detect("rtsp://me:secret@127.0.0.1/", self.detector)


if __name__ == "__main__":
    unittest.main()
