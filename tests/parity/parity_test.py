"""The command, the C++ library, Python and the server give the same answers, warnings and refusals.

Each test states the right outcome, which follows from how odd_models.py builds its models. All four are held to that,
and then to the command's very figures and words.
"""

import math
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from front_ends import FRONT_ENDS, Answer, Job, ask_command
from odd_models import OWN_ANCHORS, PLATE_TEXT, save_detector, save_reader, save_scene

UNREADABLE_NAMES = "the model's class names cannot be read"
ASSUMED_ANCHORS = "the model does not hold its anchors"
BUDGET_REFUSAL = (
    r"\A[^\n]+ does not fit the memory budget: it needs [\d.]+ [KM]iB, and 1\.0 KiB is allowed\n"
    r"(  [^\n]+\n)+"
    r"  the smallest budget that works is [\d.]+M\Z"
)

# The first object, with an anchor of 12 x 6 and with the stock one of 10 x 13.
OWN_BOX = [6, 9, 18, 15]
STOCK_BOX = [7, 5.5, 17, 18.5]
BEST_SCORE = 1 / (1 + math.exp(-2))

# The command prints four decimals of a score and one of a box, and the server rounds boxes to whole pixels.
SCORE_MARGIN = 0.0002
BOX_MARGINS = {"command": 0.06, "C++": 0.06, "Python": 0.06, "server": 0.56}


class ParityCase(unittest.TestCase):
    def setUp(self) -> None:
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)

    def assert_all_find(self, job: Job, count: int, best: dict[str, Any], warning: str | None = None) -> Answer:
        printed = ask_command(job)
        for name, ask in FRONT_ENDS.items():
            with self.subTest(name):
                answer = ask(job)
                self.assertIsNone(answer.error)
                self.assertEqual(len(answer.found), count)
                self.assert_alike(answer.found[0], best | {"score": BEST_SCORE}, BOX_MARGINS[name])
                for found, wanted in zip(answer.found, printed.found, strict=True):
                    self.assert_alike(wanted, found, BOX_MARGINS[name])
                self.assertEqual([text[: len(warning or "")] for text in answer.warnings], [warning] if warning else [])
                self.assertEqual(answer.warnings, printed.warnings)
        return printed

    def assert_alike(self, found: dict[str, Any], wanted: dict[str, Any], box_margin: float) -> None:
        for key, value in wanted.items():
            if key in ("label", "text", "class"):
                self.assertEqual(found[key], value)
            else:
                np.testing.assert_allclose(
                    found[key], value, 0, box_margin if key == "box" else SCORE_MARGIN, err_msg=key
                )

    def assert_all_refuse(self, job: Job, cause: str) -> None:
        for name, ask in FRONT_ENDS.items():
            with self.subTest(name):
                answer = ask(job)
                self.assertRegex(answer.error or "it was accepted", cause)
                self.assertIsNone(answer.needed_bytes)

    def assert_all_name_a_budget_that_works(self, job: Job, count: int) -> None:
        """The figures differ, since a program counts its whole process and a library only its own part."""
        for name, ask in FRONT_ENDS.items():
            with self.subTest(name):
                refusal = ask(replace(job, budget_bytes=1024))
                self.assertRegex(refusal.error or "it was accepted", BUDGET_REFUSAL)
                answer = ask(replace(job, budget_bytes=refusal.needed_bytes or 1))
                self.assertEqual((answer.error, len(answer.found)), (None, count))


class Detection(ParityCase):
    def job(self, classes: int = 3, objects: int = 5, **metadata: str) -> Job:
        picture = save_scene(self.folder / "scene.png", objects)
        return Job(picture, save_detector(self.folder / "detector.onnx", classes, **metadata))

    def test_a_sound_model(self) -> None:
        job = self.job(objects=64, anchors=OWN_ANCHORS, names="{0: 'person', 1: 'bicycle', 2: 'vélo'}")
        self.assert_all_find(job, 64, {"label": "vélo", "box": OWN_BOX})

    def test_half_precision(self) -> None:
        job = replace(self.job(anchors=OWN_ANCHORS), precision="half")
        self.assert_all_find(job, 5, {"label": "2", "box": OWN_BOX})

    def test_classes_without_names_are_numbers(self) -> None:
        self.assert_all_find(self.job(anchors=OWN_ANCHORS), 5, {"label": "2"})

    def test_80_classes_without_names_are_those_of_coco(self) -> None:
        self.assert_all_find(self.job(80, anchors=OWN_ANCHORS), 5, {"label": "toothbrush"})

    def test_unreadable_names_give_way_to_numbers(self) -> None:
        job = self.job(anchors=OWN_ANCHORS, names="person,bicycle,car")
        self.assert_all_find(job, 5, {"label": "2"}, UNREADABLE_NAMES)

    def test_unreadable_names_of_80_classes_give_way_to_those_of_coco(self) -> None:
        job = self.job(80, anchors=OWN_ANCHORS, names="person,bicycle,car")
        self.assert_all_find(job, 5, {"label": "toothbrush"}, UNREADABLE_NAMES)

    def test_assumed_anchors(self) -> None:
        self.assert_all_find(self.job(), 5, {"box": STOCK_BOX}, ASSUMED_ANCHORS)

    def test_a_file_that_is_no_model(self) -> None:
        job = self.job()
        job.detector.write_bytes(job.detector.read_bytes()[:100])
        self.assert_all_refuse(job, r"detector\.onnx")

    def test_too_small_a_budget(self) -> None:
        self.assert_all_name_a_budget_that_works(self.job(anchors=OWN_ANCHORS), 5)


class Plates(ParityCase):
    def job(self, objects: int = 5, holds_anchors: bool = True, **reader_metadata: str) -> Job:
        anchors = {"anchors": OWN_ANCHORS} if holds_anchors else {}
        # Python shares the models that it has loaded by their paths, so each job has a folder of its own.
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        detector = save_detector(folder / "detector.onnx", 1, **anchors)
        reader = save_reader(folder / "reader.onnx", **reader_metadata)
        return Job(save_scene(folder / "scene.png", objects), detector, reader)

    def test_sound_models(self) -> None:
        self.assert_all_find(self.job(margin="0.05, 0.12"), 5, {"text": PLATE_TEXT, "box": OWN_BOX})

    def test_assumed_anchors(self) -> None:
        self.assert_all_find(self.job(holds_anchors=False), 5, {"text": PLATE_TEXT, "box": STOCK_BOX}, ASSUMED_ANCHORS)

    def test_half_precision(self) -> None:
        self.assert_all_find(replace(self.job(), precision="half"), 5, {"text": PLATE_TEXT, "box": OWN_BOX})

    def test_a_margin_may_be_zero(self) -> None:
        whole = self.assert_all_find(self.job(margin="0.05, 0"), 5, {"text": PLATE_TEXT})
        self.assertEqual(whole, ask_command(self.job(margin="0.05, 0.0")))
        self.assertNotEqual(whole, ask_command(self.job(margin="0.05, 0.5")))

    def test_a_margin_is_two_fractions(self) -> None:
        self.assert_all_refuse(self.job(margin="-0.05, 10.5"), r"margin.*-0\.05, 10\.5")

    def test_levels_are_stretched_only_if_the_reader_asks(self) -> None:
        stretched = self.assert_all_find(self.job(margin="0.5, 0.5", levels="stretch"), 5, {"text": PLATE_TEXT})
        self.assertNotEqual(stretched, ask_command(self.job(margin="0.5, 0.5")))
        self.assert_all_refuse(self.job(levels="equalise"), "levels must be stretch")

    def test_a_picture_may_hold_many_plates(self) -> None:
        self.assert_all_find(self.job(objects=64), 64, {"text": PLATE_TEXT, "box": OWN_BOX})

    def test_too_small_a_budget(self) -> None:
        self.assert_all_name_a_budget_that_works(self.job(), 5)


if __name__ == "__main__":
    unittest.main()
