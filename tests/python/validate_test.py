"""`thimble val` and validate(), beside pycocotools."""

import contextlib
import io
import json
import subprocess
import unittest
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from python_case import PLATE_DETECTOR, THIMBLE, PythonCase, command_lines

import thimble

NAMES = ["red", "green", "蓝"]
CATEGORY_IDS = [3, 20, 100]
SIDE = 128


class ValidateTest(PythonCase):
    def make_coco(self, seed: int, crowds: float = 0) -> dict[str, Any]:
        """Pictures of cells in few colours, so that scores tie, with labels that are more or less on the cells."""
        random = np.random.default_rng(seed)
        (self.folder / "images").mkdir(exist_ok=True)
        images: list[Any] = []
        annotations: list[Any] = []
        for number in range(6):
            cells = random.choice([0, 90, 170, 255], (8, 8, 3)).astype(np.uint8)
            Image.fromarray(cells.repeat(16, 0).repeat(16, 1)).save(self.folder / f"images/{number}.png")
            images.append({"id": 10 * number + 1, "file_name": f"{number}.png", "width": SIDE, "height": SIDE})
            for row, column in random.integers(1, 6, (random.integers(0, 30), 2)):
                is_crowd = random.random() < crowds
                box = random.uniform(-2.5, 2.5, 4) + np.array([16 * column, 16 * row, 16 + 20 * is_crowd, 16])
                category = CATEGORY_IDS[cells[row, column].argmax() if random.random() < 0.8 else random.integers(3)]
                annotations.append(
                    {"id": len(annotations) + 1, "image_id": images[-1]["id"], "category_id": category}
                    | {"bbox": box.tolist(), "area": box[2] * box[3], "iscrowd": int(is_crowd), "segmentation": [[0]]}
                )
        categories = [{"id": number, "name": name} for number, name in zip(CATEGORY_IDS, NAMES, strict=True)]
        return {"info": {}, "annotations": annotations, "images": images[::-1], "categories": categories[::-1]}

    def save(self, dataset: Any) -> Path:
        (self.folder / "instances.json").write_text(json.dumps(dataset))
        return self.folder / "instances.json"

    def save_as_yolo(self, dataset: Any, encoding: str = "utf-8", end: str = "\n", as_polygons: bool = False) -> Path:
        (self.folder / "labels").mkdir(exist_ok=True)
        for image in dataset["images"]:
            lines = []
            for each in (each for each in dataset["annotations"] if each["image_id"] == image["id"]):
                x, y, w, h = np.array(each["bbox"]) / SIDE
                place = (x, y, x + w, y + h / 2, x, y + h) if as_polygons else (x + w / 2, y + h / 2, w, h)
                lines.append(" ".join(map(str, (CATEGORY_IDS.index(each["category_id"]), *place))) + end)
            path = self.folder / "labels" / Path(image["file_name"]).with_suffix(".txt")
            path.write_bytes("".join(lines + lines[:1]).encode(encoding))
        yaml = f"path: ../elsewhere{end}train: none{end}val: images{end}names: {NAMES}{end}"
        (self.folder / "data.yaml").write_bytes(yaml.encode(encoding))
        return self.folder / "data.yaml"

    def precision_by_pycocotools(self, path: Path, **options: Any) -> Any:
        """For each threshold and class."""
        detector = thimble.Detector(self.model, confidence=0.001, iou=0.6, **options)
        with contextlib.redirect_stdout(io.StringIO()):
            truth = COCO(path)
            results = []
            for image in truth.dataset["images"]:
                found = detector(self.folder / "images" / image["file_name"])
                for box, score, index in zip(found.boxes.tolist(), found.scores.tolist(), found.classes, strict=True):
                    box[2:] = box[2] - box[0], box[3] - box[1]
                    results.append(
                        {"image_id": image["id"], "category_id": CATEGORY_IDS[index], "bbox": box, "score": score}
                    )
            evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
            evaluation.evaluate()
            evaluation.accumulate()
        return evaluation.eval["precision"][:, :, :, 0, -1].mean(1)

    def assert_refused(self, cause: str, *words: Any, status: int = 1) -> None:
        result = subprocess.run([THIMBLE, "val", "-m", self.model, *words], capture_output=True, text=True, check=False)
        self.assertEqual((result.returncode, result.stdout), (status, ""))
        self.assertRegex(result.stderr, cause)

    def test_it_equals_pycocotools_for_each_class(self) -> None:
        for seed in range(8):
            with self.subTest(seed):
                path = self.save(self.make_coco(seed, crowds=0.1))
                wanted = self.precision_by_pycocotools(path, multi_label=seed % 2)
                accuracy = thimble.validate(self.model, path, multi_label=bool(seed % 2))
                self.assertEqual([each.label for each in accuracy.classes], NAMES)
                self.assertTrue(0.01 < accuracy.map50_95 < accuracy.map50 < 0.99)
                np.testing.assert_allclose([each.map50 for each in accuracy.classes], wanted[0], atol=1e-9)
                np.testing.assert_allclose([each.map50_95 for each in accuracy.classes], wanted.mean(0), atol=1e-9)
                np.testing.assert_allclose([accuracy.map50, accuracy.map50_95], [wanted[0].mean(), wanted.mean()])

    def test_the_command_gives_the_same_for_either_format_however_it_is_saved(self) -> None:
        dataset = self.make_coco(1)
        wanted = thimble.validate(self.model, self.save(dataset))
        forms: list[dict[str, Any]] = [
            {},
            {"encoding": "utf-8-sig", "end": "\r\n"},
            {"encoding": "utf-16", "end": "\r"},
        ]
        for form in [None, *forms, {"as_polygons": True}]:
            with self.subTest(form):
                path = self.folder / "instances.json" if form is None else self.save_as_yolo(dataset, **form)
                [line] = command_lines("val", "-m", self.model, path, "--json")
                self.assertEqual((line["pictures"], line["instances"]), (6, len(dataset["annotations"])))
                self.assertAlmostEqual(line["map50"], wanted.map50, 5)
                self.assertAlmostEqual(line["map50_95"], wanted.map50_95, 5)
                self.assertAlmostEqual(line["classes"][2]["map50_95"], wanted.classes[2].map50_95, 5)

    def test_classes_are_matched_by_name_before_order(self) -> None:
        dataset = self.make_coco(2)
        wanted = thimble.validate(self.model, self.save(dataset))
        self.assertEqual(thimble.validate(self.model, self.save(dataset), classes="green").classes[0].label, "green")
        # Roboflow adds a category for the whole data set.
        dataset["categories"].append({"id": 0, "name": "colours"})
        self.assertEqual(thimble.validate(self.model, self.save(dataset)), wanted)
        dataset["categories"][0]["name"] = "blue"
        self.assert_refused('no class called "blue"', self.save(dataset))
        dataset["categories"].pop()
        with self.assertWarnsRegex(thimble.ModelWarning, 'by their order, so "blue"'):
            self.assertEqual(thimble.validate(self.model, self.save(dataset)), wanted)

    def test_a_model_agrees_with_itself_and_not_with_a_changed_one(self) -> None:
        self.make_coco(3)
        same = thimble.validate(self.model, self.folder / "images", against=self.model, budget="4M")
        self.assertEqual((same.map50, same.map50_95, same.pictures), (1, 1, 6))
        swapped = self.model.read_bytes().replace(b"0: 'red', 1: 'green'", b"1: 'red', 0: 'green'")
        self.assertLess(thimble.validate(swapped, [self.folder / "images"], against=self.model).map50, 0.5)
        [line] = command_lines("val", "-m", self.model, "--against", self.model, self.folder / "images/0.png", "--json")
        self.assertEqual((line["map50_95"], line["pictures"]), (1, 1))
        self.assert_refused("no class called", "--against", PLATE_DETECTOR, self.folder / "images")

    def test_a_refusal_comes_first_and_names_a_budget_for_every_picture(self) -> None:
        self.make_coco(4)
        Image.new("RGB", (2000, 2000), "red").save(self.folder / "images/last.jpg", progressive=True)
        with self.assertRaisesRegex(thimble.BudgetError, "progressive JPEG") as refusal:
            thimble.validate(self.model, self.folder / "images", against=self.model, budget="4M")
        budget = refusal.exception.needed_bytes
        self.assertEqual(
            thimble.validate(self.model, self.folder / "images", against=self.model, budget=budget).pictures, 7
        )

    def test_what_would_change_the_score_is_refused(self) -> None:
        dataset = self.make_coco(5)
        for cause, list_name, change in (
            ("absent.png: No such file", "images", {"file_name": "absent.png"}),
            (r"5\.png: it is 128 x 128 once upright, and its labels are for 640 x 128", "images", {"width": 640}),
            ("its id is used twice", "images", {"id": 1}),
            ('entry 1 of "annotations": "bbox"', "annotations", {"bbox": [1, 2, 3]}),
            ("category 7, which is not listed", "annotations", {"category_id": 7}),
            ("image 7, which is not listed", "annotations", {"image_id": 7}),
        ):
            changed = [dataset[list_name][0] | change, *dataset[list_name][1:]]
            self.assert_refused(cause, self.save(dataset | {list_name: changed}))
        self.assert_refused("nothing to score", self.save(dataset | {"annotations": []}))
        self.assert_refused("a list, as results are", self.save([]))
        self.assert_refused("need --against", self.folder / "images")
        self.assert_refused("one data set", "a.json", "b.json", status=2)

        yaml = self.save_as_yolo(dataset)
        for cause, line in (
            ("32 is not a fraction", "0 32 32 8 8"),
            ('"0,5" is not a number', "0 0,5 0,5 0,1 0,1"),
            ("it has 6 numbers", "0 0.5 0.5 0.1 0.1 0.9"),
            ("the class is 3", "3 0.5 0.5 0.1 0.1"),
        ):
            (self.folder / "labels/2.txt").write_text(f"\n{line}\n")
            self.assert_refused(rf"labels/2\.txt: line 2: {cause}", yaml)
        (self.folder / "labels").rename(self.folder / "other")
        self.assert_refused("no picture has a label file", yaml)
        (self.folder / "images/3.png").write_bytes((self.folder / "images/3.png").read_bytes()[:80])
        self.assert_refused(r"3\.png: ", self.save(dataset))


if __name__ == "__main__":
    unittest.main()
