"""The tracker on made-up and real boxes, and `--track`."""

import os
import subprocess
import sys
import unittest
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from python_case import BARRIER, CAR, HAS_VIDEO, PLATE_DETECTOR, ROOT, PythonCase, chart, command_lines
from scipy.optimize import linear_sum_assignment

import thimble

CORPUS = Path(os.environ.get("THIMBLE_SHARED", ROOT.parent / "shared")) / "corpus"


def box_at(x: float, y: float = 0) -> list[float]:
    return [x, y, x + 40, y + 100]


def overlaps(first: Any, second: Any) -> Any:
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    shared = sides.clip(0).prod(2)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(1) for boxes in (first, second)]
    return shared / (areas[0][:, None] + areas[1] - shared)


def mota_and_idf1(frames: list[tuple[Any, Any, Any, Any]]) -> tuple[float, float]:
    """By Bernardin and Stiefelhagen, and Ristani and others. A frame is its true ids and boxes, and then ours."""
    errors = truths = claims = 0
    last: dict[int, int] = {}
    together: Counter[tuple[int, int]] = Counter()
    for true_ids, true_boxes, ids, boxes in frames:
        overlap = overlaps(true_boxes, boxes)
        is_near = overlap >= 0.5
        together.update((true_ids[row], ids[column]) for row, column in zip(*is_near.nonzero(), strict=True))
        stays = np.array([last.get(each) for each in true_ids])[:, None] == ids
        rows, columns = linear_sum_assignment(is_near * (overlap + 1000 * stays), maximize=True)
        pairs = [(true_ids[r], ids[c]) for r, c in zip(rows, columns, strict=True) if is_near[r, c]]
        errors += len(true_ids) + len(ids) - 2 * len(pairs) + sum(last.get(truth, own) != own for truth, own in pairs)
        last.update(pairs)
        truths, claims = truths + len(true_ids), claims + len(ids)
    table = np.zeros(np.max(list(together), 0) + 1)
    for pair, count in together.items():
        table[pair] = count
    return 1 - errors / truths, 2 * table[linear_sum_assignment(table, maximize=True)].sum() / (truths + claims)


class TrackerTest(unittest.TestCase):
    def test_two_that_cross_keep_their_ids_in_any_order(self) -> None:
        tracker = thimble.Tracker(frame_rate=25)
        for frame in range(60):
            order = slice(None, None, -1 if frame % 2 else 1)
            boxes = np.array([box_at(5 * frame), box_at(300 - 5 * frame, 10)])
            self.assertEqual(tracker.update(boxes[order], [0.9, 0.9], [0, 0])[order].tolist(), [1, 2])

    def test_a_weak_box_continues_a_track_and_is_slow_to_start_one(self) -> None:
        tracker = thimble.Tracker()
        tracker.update([box_at(0)], [0.9])
        ids = [tracker.update([box_at(frame), box_at(500)], [0.2, 0.3]).tolist() for frame in range(5)]
        self.assertEqual(ids, [[1, -1]] * 3 + [[1, 2]] * 2)

    def test_one_that_is_hidden_is_found_where_it_was_heading_unless_too_late(self) -> None:
        for hidden_frames, expected in ((20, [1, 1]), (30, [-1, 2])):
            tracker = thimble.Tracker(25)
            for frame in range(30):
                tracker.update([box_at(4 * frame)], [0.9])
            for _ in range(hidden_frames):
                self.assertEqual(len(tracker.update([], [])), 0)
            back = [tracker.update([box_at(4 * (30 + hidden_frames + frame))], [0.9])[0] for frame in range(2)]
            self.assertEqual(back, expected)

    def test_frames_that_are_far_apart_still_join(self) -> None:
        tracker = thimble.Tracker(0.2)
        self.assertEqual([tracker.update([box_at(2 * frame)], [0.9])[0] for frame in range(4)], [1] * 4)

    def test_a_crowd_beyond_the_limit_follows_the_best(self) -> None:
        tracker = thimble.Tracker(max_tracks=3)
        scores = [0.6, 0.9, 0.7, 0.8, 0.55]
        for start in (0, 1000):
            for _ in range(2):
                ids = tracker.update([box_at(start + 100 * index) for index in range(5)], scores)
            self.assertEqual((ids > 0).tolist(), [False, True, True, True, False])

    def test_wrong_arguments_change_nothing(self) -> None:
        tracker = thimble.Tracker()
        for boxes, scores in (([[1, 2, 3]], [1]), ([box_at(0)], []), ([box_at(np.nan)], [1])):
            self.assertRaises(ValueError, tracker.update, boxes, scores)
        self.assertEqual(tracker.update([box_at(0)], [0.9]).tolist(), [1])
        self.assertRaises(ValueError, thimble.Tracker, 0)

    @unittest.skipUnless(CORPUS.is_dir(), f"needs {CORPUS}")
    def test_pedestrians_of_a_benchmark(self) -> None:
        found, truth = (
            np.loadtxt(CORPUS / f"tracks/TUD-Stadtmitte.{part}.txt", delimiter=",") for part in ("detections", "truth")
        )
        for table in (found, truth):
            table[:, 4:6] += table[:, 2:4]
        tracker = thimble.Tracker(frame_rate=25)
        frames = []
        for number in range(1, int(truth[:, 0].max()) + 1):
            own, true = found[found[:, 0] == number], truth[truth[:, 0] == number]
            ids = tracker.update(own[:, 2:6], own[:, 6], np.zeros(len(own)))
            frames.append((true[:, 1].astype(int), true[:, 2:6], ids[ids > 0], own[ids > 0, 2:6]))
        mota, idf1 = mota_and_idf1(frames)
        print(f"MOTA {mota:.3f}, IDF1 {idf1:.3f}")
        self.assertGreaterEqual(mota, 0.70)
        self.assertGreaterEqual(idf1, 0.76)


class TrackingTest(PythonCase):
    def test_pictures_count_as_frames(self) -> None:
        late = chart()
        late[64:80, :16, 1] = 255
        paths = [self.folder / f"{index}.png" for index in range(3)]
        for path, pixels in zip(paths, (chart(), late, late), strict=True):
            Image.fromarray(pixels).save(path)
        lines = command_lines("detect", "-m", self.model, "--track", *paths)
        printed = [{each["class"]: each.get("track") for each in line["detections"]} for line in lines]
        self.assertEqual(printed, [{0: 1, 2: 2}, {0: 1, 1: None, 2: 2}, {0: 1, 1: 3, 2: 2}])
        own = [{each.class_index: each.track for each in found} for found in thimble.Detector(self.model).track(paths)]
        self.assertEqual(own, printed)

    @unittest.skipUnless(HAS_VIDEO, "needs FFmpeg")
    def test_each_video_is_followed_on_its_own_and_alike_in_python(self) -> None:
        lines = command_lines("detect", "-m", PLATE_DETECTOR, "--track", "--vid-stride", 2, BARRIER, BARRIER)
        printed = [[each.get("track") for each in line["detections"]] for line in lines]
        self.assertEqual(printed[: len(printed) // 2], printed[len(printed) // 2 :])
        self.assertGreater(sum(3 in ids for ids in printed), 10)
        results = thimble.Detector(PLATE_DETECTOR).track([BARRIER, BARRIER], stride=2)
        self.assertEqual([[each.track for each in found] for found in results], printed)

    @unittest.skipUnless(HAS_VIDEO, "needs FFmpeg")
    def test_the_example_counts_crossings(self) -> None:
        def counted(*words: object) -> str:
            command = [sys.executable, "-B", str(ROOT / "examples/count_crossings.py"), *map(str, words)]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout

        video = self.folder / "there-and-back.mkv"
        panning = "-vf", "loop=-1:1,crop=800:600:x=160-abs(t-1)*160:y=40", "-t", "2", "-c:v", "mjpeg", "-q:v", "2"
        subprocess.run(["ffmpeg", "-v", "error", "-i", CAR, *panning, video], check=True)
        self.assertEqual(counted(video, PLATE_DETECTOR), "1 to the right, 1 to the left\n")
        if CORPUS.is_dir():
            people = counted(CORPUS / "video/people.mp4", CORPUS / "models/yolox-nano.onnx")
            self.assertEqual(people, "2 to the right, 0 to the left\n")


if __name__ == "__main__":
    unittest.main()
