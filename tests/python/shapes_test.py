"""Masks, key points and rotated boxes, from Python and the command, beside a decoding of ONNX Runtime's outputs."""

import contextlib
import io
import json
import os
import subprocess
import unittest
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.path import Path as Polygon
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from python_case import ROOT, THIMBLE, PythonCase, command_lines
from shape_models import BEST, KINDS, SIDE, blotches, corners_of, mask_of, outputs_of, predictions, save_shape_model

import thimble

CORPUS = Path(os.environ.get("THIMBLE_SHARED", ROOT.parent / "shared")) / "corpus"
LAYOUTS = {"v5": "yolov5", "v8": "yolov8", "26": "end-to-end"}


def gaussian_overlap(first: Any, second: Any) -> float:
    """Of two rectangles by their corners, whose covariance is three times that of the area."""
    (mean_a, a), (mean_b, b) = ((each.mean(0), np.cov(each.T, bias=True) / 3) for each in (first, second))
    both, apart = (a + b) / 2, mean_a - mean_b
    determinants = np.linalg.det(both) / np.sqrt(np.linalg.det(a) * np.linalg.det(b))
    return float(1 - np.sqrt(1 - np.exp(-(apart @ np.linalg.solve(both, apart) / 8 + np.log(determinants) / 2))))


class ShapeCase(PythonCase):
    def model_of(self, kind: str, side: int = SIDE) -> Path:
        return save_shape_model(self.folder / f"{kind} {side}.onnx", kind, side)

    def picture(self, pixels: Any, name: str = "picture.png") -> Path:
        Image.fromarray(pixels).save(self.folder / name)
        return self.folder / name

    def printed(self, *words: Any) -> str:
        return subprocess.run([THIMBLE, *map(str, words)], capture_output=True, text=True, check=True).stdout


class ShapesTest(ShapeCase):
    def assert_decodes(self, found: thimble.Detections, outputs: list[Any], kind: str, scale: float = 1) -> None:
        boxes, scores, classes, extras = (each[:BEST] for each in predictions(outputs, kind))
        np.testing.assert_allclose(found.scores, scores, atol=1e-4)
        self.assertEqual(found.classes.tolist(), classes.tolist())
        for each, box, extra in zip(found, boxes * scale, extras, strict=True):
            corners = corners_of(box, extra[0] if kind.endswith("corners") else 0)
            np.testing.assert_allclose(
                each.box, np.hstack((corners.min(0), corners.max(0))).clip(0, found.width), atol=0.02
            )
            if each.corners is not None:
                np.testing.assert_allclose(each.corners, corners, atol=0.02)
            elif each.keypoints is not None:
                points = extra.reshape(len(each.keypoints), -1)
                np.testing.assert_allclose(
                    each.keypoints[:, :2], (points[:, :2] * scale).clip(0, found.width), atol=0.02
                )
                np.testing.assert_allclose(each.keypoints[:, 2], points[:, 2] if points.shape[1] > 2 else 1, atol=1e-4)
            else:
                expected = mask_of(outputs[1], extra, each.box, (found.width, found.height))
                self.assertGreater(expected.sum(), 0)
                self.assertLessEqual((np.asarray(each.mask) != expected).sum(), 2)

    def test_each_family_in_bands_and_as_written(self) -> None:
        pixels = blotches(SIDE, SIDE)
        for kind in KINDS:
            model = self.model_of(kind)
            layers = json.loads(self.printed("plan", model, "--json"))["layers"]
            self.assertEqual([layer["algorithm"] for layer in layers[-3:]], ["gated head"] * 3, kind)
            for head in (None, LAYOUTS[kind[:2]]):
                with self.subTest(kind=kind, head=head):
                    detector = thimble.Detector(model, iou=1, max_detections=BEST, head=head)
                    self.assert_decodes(detector(pixels), outputs_of(model, pixels), kind)
                    doubled = detector(pixels.repeat(2, 0).repeat(2, 1))
                    self.assert_decodes(doubled, outputs_of(model, pixels), kind, scale=2)

    def test_run_still_gives_the_whole_tensor(self) -> None:
        pixels = blotches(SIDE, SIDE)
        for kind in ("v5 masks", "v8 keypoints", "v8 corners"):
            ours = thimble.Model(self.model_of(kind)).run(pixels.transpose(2, 0, 1)[None].astype("f") / 255)
            for got, expected in zip(ours.values(), outputs_of(self.model_of(kind), pixels), strict=True):
                np.testing.assert_allclose(got, expected, atol=2e-3)

    def test_a_model_of_one_size_runs_at_another(self) -> None:
        pixels = blotches(160, 160)
        for kind in ("v5 masks", "v8 keypoints", "26 corners"):
            with self.subTest(kind):
                found = thimble.Detector(self.model_of(kind), iou=1, max_detections=BEST, input_size=160)(pixels)
                self.assert_decodes(found, outputs_of(self.model_of(kind, 160), pixels), kind)
        with self.assertWarnsRegex(thimble.ModelWarning, "multiples of 32, so 100x100 becomes 128x128"):
            thimble.Detector(self.model_of("v8 masks"), input_size=100)

    def test_masks_keep_their_place_inside_a_letterbox(self) -> None:
        model = self.model_of("v8 masks")
        canvas = np.full((SIDE, SIDE, 3), 114, np.uint8)
        canvas[13:83] = blotches(70, SIDE)
        whole, inner = (thimble.Detector(model, iou=1, max_detections=BEST)(each) for each in (canvas, canvas[13:83]))
        for padded, own in zip(whole, inner, strict=True):
            np.testing.assert_array_equal(np.asarray(padded.mask)[13:83], np.asarray(own.mask))

    def test_rotated_boxes_are_suppressed_by_any_better_one(self) -> None:
        detector = thimble.Detector(self.model_of("v8 corners"), iou=0.5)
        every, kept = (detector(blotches(SIDE, SIDE), iou=iou) for iou in (1, None))
        expected = [
            box.score
            for index, box in enumerate(every)
            if all(
                better.class_index != box.class_index or gaussian_overlap(better.corners, box.corners) <= 0.5
                for better in every[:index]
            )
        ]
        self.assertLess(len(expected), len(every))
        self.assertEqual(kept.scores.tolist(), expected)

    def test_the_command_prints_and_draws_the_same(self) -> None:
        picture = self.picture(blotches(150, 200))
        for kind in ("v8 masks", "v8 keypoints", "v8 corners"):
            with self.subTest(kind):
                found = thimble.Detector(self.model_of(kind))(picture)
                [line] = command_lines("detect", "-m", self.model_of(kind), "--save", self.folder / "out", picture)
                self.assertEqual(line["detections"][0].keys(), found.to_list()[0].keys())
                name = "mask" if kind.endswith("masks") else kind[3:]
                for printed, own in zip(line["detections"], found.to_list(), strict=True):
                    if name == "mask":
                        self.assertEqual(printed[name], own[name])
                    else:
                        np.testing.assert_allclose(printed[name], own[name], atol=0.11)
                np.testing.assert_array_equal(Image.open(self.folder / "out/picture.png"), found.plot())

    def test_yolo_text_has_five_fields_unless_shapes_are_asked_for(self) -> None:
        picture = self.picture(blotches(150, 200))
        for kind, count in (("v8 keypoints", 5 + 51), ("26 keypoints", 5 + 34), ("v8 corners", 9)):
            words = "detect", "-m", self.model_of(kind), "--format", "yolo", picture
            self.assertEqual({len(line.split()) for line in self.printed(*words).splitlines()}, {5})
            self.assertEqual(
                {len(line.split()) for line in self.printed(*words, "--save-shapes").splitlines()}, {count}
            )

    def test_an_outline_encloses_just_its_mask(self) -> None:
        picture, model = self.picture(blotches(150, 200)), self.model_of("v8 masks")
        lines = self.printed("detect", "-m", model, "--format", "yolo", "--save-shapes", picture).splitlines()
        # Off their centres, so that none lies on a line that joins two parts.
        pixels = np.indices((150, 200))[::-1].reshape(2, -1).T + np.array([0.5031, 0.4917])
        for line, mask in zip(lines, thimble.Detector(model)(picture).masks or (), strict=True):
            corners = (np.array(line.split()[1:], float).reshape(-1, 2) * [200, 150]).round()
            np.testing.assert_array_equal(Polygon(corners).contains_points(pixels).reshape(150, 200), mask)


class ValidationTest(ShapeCase):
    def label(self, kind: str) -> tuple[Path, dict[str, Any]]:
        """The labels are what the model finds in slightly different pictures."""
        detector = thimble.Detector(self.model_of(kind), max_detections=6)
        images: list[Any] = []
        annotations: list[Any] = []
        for number in range(4):
            pixels = blotches(120, 160, number)
            self.picture(pixels, f"{number}.png")
            images.append({"id": number, "file_name": f"{number}.png", "width": 160, "height": 120})
            for each in detector((0.88 * pixels + 0.12 * blotches(120, 160, 9)).astype(np.uint8)):
                x1, y1, x2, y2 = each.box.tolist()
                entry = {"id": len(annotations) + 1, "image_id": number, "category_id": each.class_index, "iscrowd": 0}
                entry |= {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1) / 2}
                if each.mask is not None:
                    packed = coco_masks.encode(np.asfortranarray(np.asarray(each.mask, np.uint8)))
                    packed["counts"] = packed["counts"].decode()
                    entry["segmentation"] = packed if number % 2 else each.mask.to_coco()
                if each.keypoints is not None:
                    points = [[x, y, 2 * (score > 0.4)] for x, y, score in each.keypoints.tolist()]
                    entry |= {"keypoints": np.ravel(points).tolist(), "num_keypoints": sum(p[2] > 0 for p in points)}
                annotations.append(entry)
        categories = [{"id": index, "name": str(index)} for index in range(2)]
        labels = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
        (self.folder / "labels.json").write_text(json.dumps(labels))
        return self.folder / "labels.json", labels

    def test_val_agrees_with_pycocotools_on_the_coco_output(self) -> None:
        for kind, key, measure in (("v8 masks", "mask", "segm"), ("v8 keypoints", "keypoints", "keypoints")):
            with self.subTest(kind):
                path, labels = self.label(kind)
                options = "-m", self.model_of(kind), "--conf", 0.001, "--iou", 0.6, "--max-det", 20
                pictures = [self.folder / image["file_name"] for image in labels["images"]]
                results = json.loads(self.printed("detect", *options, "--format", "coco", *pictures))
                for each in results if key == "mask" else ():
                    each["segmentation"] = coco_masks.frPyObjects(each["segmentation"], 120, 160)
                with contextlib.redirect_stdout(io.StringIO()):
                    evaluation = COCOeval(COCO(path), COCO(path).loadRes(results), measure)
                    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
                [ours] = command_lines("val", *options, "--json", path)
                self.assertTrue(0.05 < evaluation.stats[0] < 0.99, evaluation.stats)
                np.testing.assert_allclose([ours[key]["map50_95"], ours[key]["map50"]], evaluation.stats[:2], atol=1e-3)

    def test_a_model_agrees_with_its_own_yolo_labels(self) -> None:
        (self.folder / "images").mkdir()
        picture = self.picture(blotches(120, 160), "images/a.png")
        for kind, name in (("v8 masks", "mask"), ("v8 keypoints", "keypoints"), ("v8 corners", "corners")):
            with self.subTest(kind):
                model = self.model_of(kind)
                options = "--max-det", 8, "--save-txt", self.folder / "labels", "--save-shapes"
                self.printed("detect", "-m", model, *options, picture)
                points = "kpt_shape: [17, 3]\n" if name == "keypoints" else ""
                (self.folder / "data.yaml").write_text(f"val: images\nnames: ['0', '1']\n{points}")
                own = thimble.validate(model, self.folder / "data.yaml", iou=0.45, max_detections=8)
                against = thimble.validate(model, picture, against=model)
                for accuracy in (own, against):
                    assert accuracy.shapes is not None
                    self.assertEqual(accuracy.shapes.kind, name)
                    self.assertGreater(accuracy.shapes.map50_95, 0.95)

    def test_labels_without_shapes_score_only_boxes(self) -> None:
        path, _ = self.label("v8 corners")
        with self.assertWarnsRegex(thimble.ModelWarning, "only boxes are scored"):
            self.assertIsNone(thimble.validate(self.model_of("v8 corners"), path).shapes)


@unittest.skipUnless(CORPUS.is_dir(), f"needs {CORPUS}")
class CorpusTest(unittest.TestCase):
    def pairs(self, name: str) -> Any:
        """Each of Ultralytics' answers, with the detection that is nearest to it."""
        detector = thimble.Detector(CORPUS / f"models/{name}.onnx", confidence=0.24)
        for picture, answers in json.loads((CORPUS / f"references/{name}.json").read_text())["images"].items():
            found = detector(CORPUS / picture)
            for answer in answers:
                own = found[found.classes == answer["class"]]
                yield answer, own[np.abs(own.boxes - answer["box"]).max(1).argmin()]

    def test_key_points_are_within_a_pixel_of_ultralytics(self) -> None:
        errors = [
            np.abs(own.keypoints - answer["keypoints"])[:, :2].max() for answer, own in self.pairs("yolo11n-pose")
        ]
        print(f"{len(errors)} people, key points within {max(errors):.2f} pixels")
        self.assertLessEqual(max(errors), 1)

    def test_a_real_model_at_another_size_agrees_with_its_dynamic_export(self) -> None:
        fixed, dynamic = (
            thimble.Detector(CORPUS / f"models/{name}.onnx", input_size=(480, 352))(CORPUS / "images/common/bus.jpg")
            for name in ("yolov5n", "yolov5n-dynamic")
        )
        self.assertGreater(len(fixed), 2)
        np.testing.assert_allclose(fixed.boxes, dynamic.boxes, atol=1)

    def test_masks_agree_with_ultralytics(self) -> None:
        overlaps = []
        for answer, own in self.pairs("yolov8n-seg"):
            height, width = answer["mask"]["size"]
            theirs = np.asarray(thimble.Mask(height, width, np.array(answer["mask"]["counts"], np.uint32)))
            overlaps.append((theirs & np.asarray(own.mask)).sum() / (theirs | np.asarray(own.mask)).sum())
        print(f"{len(overlaps)} masks, mean IoU {np.mean(overlaps):.4f}, least {min(overlaps):.4f}")
        self.assertGreaterEqual(np.mean(overlaps), 0.97)


if __name__ == "__main__":
    unittest.main()
