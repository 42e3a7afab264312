"""Each family of heads with no options, beside a decoding of ONNX Runtime's outputs; and what a user can say of one."""

import json
import os
import subprocess
import unittest
import warnings
from pathlib import Path
from typing import Any

import cv2
import head_decodings as read
import numpy as np
from head_models import CLASSES, FAMILIES, SIDE, V5_FIELDS, Detector, ranking_model, raw_yolox
from PIL import Image
from python_case import ROOT, THIMBLE, PythonCase
from shape_models import blotches

import thimble

CORPUS = Path(os.environ.get("THIMBLE_SHARED", ROOT.parent / "shared")) / "corpus"
BEST = 10
LEAST_SCORE = 0.1
PIXELS = blotches(SIDE, SIDE)


class HeadCase(PythonCase):
    def detect(self, model: Path, pixels: Any = PIXELS, **options: Any) -> tuple[thimble.Detections, str]:
        """With no suppression, and the warnings."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            settings: dict[str, Any] = {"iou": 1, "max_detections": BEST, "confidence": LEAST_SCORE, "threads": 1}
            found = thimble.Detector(model, **settings | options)(pixels)
        return found, "\n".join(str(each.message) for each in caught)

    def assert_decodes(self, found: thimble.Detections, decoded: Any, side: int = SIDE) -> None:
        boxes, scores, classes, points = read.best(decoded, BEST, LEAST_SCORE)
        self.assertGreater(len(scores), 0)
        np.testing.assert_allclose(found.scores, scores, atol=1e-4)
        np.testing.assert_array_equal(found.classes, classes)
        np.testing.assert_allclose(found.boxes, boxes.clip(0, side), atol=0.02)
        self.assertEqual(found.keypoints is None, points is None)
        if found.keypoints is not None:
            np.testing.assert_allclose(found.keypoints[..., :2], points.clip(0, side), atol=0.02)

    def command(self, *words: Any) -> Any:
        return subprocess.run([THIMBLE, *map(str, words)], capture_output=True, text=True, check=False)

    def picture(self, name: str = "picture.png") -> Path:
        Image.fromarray(PIXELS).save(self.folder / name)
        return self.folder / name

    def written(self, name: str, **metadata: str) -> tuple[Path, Any]:
        """A family's model, and its decoding."""
        family = FAMILIES[name]
        model = family.write(self.folder / "model.onnx", **metadata)
        return model, family.decode(read.run(model, family.expects.tensor(PIXELS)))


class FamiliesTest(HeadCase):
    def test_each_is_read_with_its_own_preprocessing_and_in_bands_if_it_can_be(self) -> None:
        for name, family in FAMILIES.items():
            with self.subTest(name):
                model, decoded = self.written(name)
                found, warned = self.detect(model)
                self.assertIn(family.warning, warned)
                self.assertEqual(bool(warned), bool(family.warning), warned)
                self.assert_decodes(found, decoded)
                plan = self.command("plan", model, "--for", "detect", "--json").stdout
                self.assertEqual(
                    "Decode" in plan and '"ReduceMax"' not in plan and "NonMax" not in plan, family.is_banded
                )

    def test_packing_and_threads_change_nothing(self) -> None:
        for name in ("SCRFD", "NanoDet", "RT-DETR", "YOLO-NAS, padded"):
            with self.subTest(name):
                model, decoded = self.written(name)
                self.assertEqual(self.command("pack", model, "-o", self.folder / "packed.thimble").returncode, 0)
                self.assert_decodes(self.detect(self.folder / "packed.thimble", threads=2)[0], decoded)

    def test_narrow_arithmetic_keeps_the_scores(self) -> None:
        for name in ("YuNet", "PicoDet", "RetinaFace", "RT-DETR"):
            with self.subTest(name):
                model, decoded = self.written(name)
                narrow = self.folder / "int8.onnx"
                made = self.command(
                    "quantize", model, self.picture(), self.picture("other.png"), "-o", narrow, "--min-agreement", 0
                )
                self.assertEqual(made.returncode, 0, made.stderr)
                for found, _ in (self.detect(narrow), self.detect(model, precision="half")):
                    np.testing.assert_allclose(found.scores, read.best(decoded, BEST, 0)[1], atol=0.06)

    def test_agnostic_suppression_reaches_heads_that_choose_their_boxes(self) -> None:
        for model in (self.written("RT-DETR")[0], ranking_model(self.folder / "pairs.onnx", ranks_pairs=True)):
            repeats = []
            for is_agnostic in (False, True):
                found, _ = self.detect(model, max_detections=200, agnostic_nms=is_agnostic, confidence=0.001)
                repeats.append(len(found) - len(np.unique(found.boxes, axis=0)))
            self.assertGreater(repeats[0], 0)
            self.assertEqual(repeats[1], 0)

    def test_an_export_that_ranks_only_each_best_class_repeats_no_box(self) -> None:
        model = ranking_model(self.folder / "agnostic.onnx", ranks_pairs=False)
        rows = read.run(model, read.FRACTIONS.tensor(PIXELS))[0][0]
        found, _ = self.detect(model, max_detections=200, confidence=0.001)
        np.testing.assert_allclose(found.scores, rows[:, 4], atol=1e-4)
        np.testing.assert_array_equal(found.classes, rows[:, 5])


class InputTest(HeadCase):
    def test_scaling_in_the_graph_is_not_done_twice(self) -> None:
        mean, deviation = (np.reshape(each, (3, 1, 1)) for each in (read.IMAGENET.mean, read.IMAGENET.deviation))
        sources = [
            (read.SAMPLES, lambda g: g("Div", "images", 255.0)),
            (read.SAMPLES, lambda g: g("Mul", 1 / deviation, g("Sub", "images", mean))),
            (read.FRACTIONS, lambda g: g("Div", g("Mul", "images", 255.0), deviation)),
        ]
        for expects, source in sources:
            graph = Detector(read.FRACTIONS, source=source)
            model = graph.write(self.folder / "scales.onnx", list(graph.corners_and_scores()))
            boxes, scores = read.run(model, expects.tensor(PIXELS))
            found, warned = self.detect(model)
            self.assert_decodes(found, (boxes[0], scores[0], None))
            self.assertEqual(warned, "")

    def test_weights_of_an_unusual_size_choose_the_scaling_and_name_the_options(self) -> None:
        folded = Detector(read.SAMPLES)
        model = folded.write(self.folder / "folded.onnx", list(folded.corners_and_scores()))
        boxes, scores = read.run(model, read.SAMPLES.tensor(PIXELS))
        found, warned = self.detect(model)
        self.assert_decodes(found, (boxes[0], scores[0], None))
        self.assertIn("--mean 0 --std 1", warned)
        self.assertEqual(self.detect(model, preprocessing=thimble.Preprocessing(deviation=(1, 1, 1)))[1], "")

        early = Detector(read.FRACTIONS)
        model = early.write(self.folder / "early.onnx", raw_yolox(early))
        found, warned = self.detect(model)
        self.assert_decodes(found, read.yolox(read.rows_of_maps(read.run(model, read.IMAGENET.tensor(PIXELS))), SIDE))
        self.assertIn("--channels rgb --mean 123.675,116.28,103.53", warned)

    def test_a_size_off_the_stride_is_rounded_up(self) -> None:
        graph = Detector(read.FRACTIONS)
        doubled = graph("Resize", graph.maps[2], "", [1.0, 1, 2, 2])
        graph.maps[1] = graph("Add", graph.maps[1], doubled)
        outputs = graph.layer(3 * V5_FIELDS)
        for shape in ([1, 3, "height", "width"], [1, 3, 64, 64]):
            model = graph.save(self.folder / "sized.onnx", shape, outputs)
            found, warned = self.detect(model, input_size=(110, 100))
            self.assertIn("multiples of 32, so 110x100 becomes 128x128", warned)
            np.testing.assert_array_equal(found.boxes, self.detect(model, input_size=SIDE)[0].boxes)


class RefusalsTest(HeadCase):
    def test_a_face_detector_is_no_classifier(self) -> None:
        for name in ("SCRFD", "YuNet", "YOLO-NAS, padded"):
            ran = self.command("classify", "-m", self.written(name)[0], self.picture())
            self.assertEqual((ran.returncode, ran.stdout), (1, ""), name)
            self.assertIn("thimble detect", ran.stderr)

    def test_maps_that_are_flattened_without_their_cells_are_refused(self) -> None:
        graph = Detector(read.FRACTIONS, levels=1)
        scores = graph("Sigmoid", graph("Reshape", graph.layer(1)[0], [1, -1, 1]))
        model = graph.write(self.folder / "odd.onnx", [scores, graph("Reshape", graph.layer(4)[0], [1, -1, 4])])
        with self.assertRaisesRegex(thimble.Error, "--head FILE.yaml"):
            self.detect(model)

    def test_a_wrong_layout_is_an_error(self) -> None:
        for name, head, message in (("landmarks", "yolov5", "a score of"), ("v5-Lite", "yolov5", "within one pixel")):
            with self.subTest(name), self.assertRaisesRegex(thimble.Error, f"(?s){message}.*--head"):
                self.detect(self.written(name)[0], head=head)

    def test_of_two_heads_it_says_which_it_uses_and_takes_either(self) -> None:
        graph = Detector(read.FRACTIONS)
        tables = [graph("Transpose", graph.side_by_side(*graph.corners_and_scores()), perm=[0, 2, 1]) for _ in "ab"]
        model = graph.write(self.folder / "two.onnx", tables)
        decoded = [(each[0, :4].T, each[0, 4:].T, None) for each in read.run(model, read.FRACTIONS.tensor(PIXELS))]
        found, warned = self.detect(model)
        self.assertIn('"out1" is used; --head output:out0', warned)
        self.assert_decodes(found, decoded[1])
        for index in (0, 1):
            found, warned = self.detect(model, head=f"output:out{index}")
            self.assert_decodes(found, decoded[index])
            self.assertEqual(warned, "")
        with self.assertRaisesRegex(thimble.Error, 'no output "out2", but "out0"'):
            self.detect(model, head="output:out2")

    def test_the_centres_of_another_head_are_no_key_points(self) -> None:
        graph = Detector(read.FRACTIONS)
        grid, strides = read.cells(SIDE)
        centres = graph("Add", graph.joined(4), np.hstack([grid + 0.5, np.full(grid.shape, 4)]) * strides)
        scores = graph("Sigmoid", graph.joined(2))
        tables = [graph.side_by_side(centres, each) for each in (scores, graph("Mul", scores, scores))]
        model = graph.write(self.folder / "two.onnx", [graph("Transpose", each, perm=[0, 2, 1]) for each in tables])
        for head in (None, "output:out0", "output:out1"):
            found = self.detect(model, head=head)[0]
            self.assertGreater(len(found.scores), 0)
            self.assertIsNone(found.keypoints)


class DescriptionTest(HeadCase):
    def file(self, text: str, encoding: str = "utf-8") -> str:
        (self.folder / "head.yaml").write_text(text, encoding)
        return str(self.folder / "head.yaml")

    def test_each_kind_of_head_can_be_described_in_a_file_or_in_metadata(self) -> None:
        landmarks = "boxes: out0[:4]\nobjectness: out0[4]\nkey_points: out0[5:13]\nscores: out0[-2:]\n"
        descriptions = {
            "landmarks": landmarks + "coding: centres",
            "undecoded landmarks": landmarks + f"coding: yolov5\nanchors: {read.FACE_ANCHORS.tolist()}",
            "v5 maps": "boxes: out*[0:4]\nobjectness: out*[4]\nscores: out*[5:]\ncoding: yolov5\n"
            f"anchors: {read.YOLOV5_ANCHORS.tolist()}",
            "NanoDet-Plus": f"boxes: out0[{CLASSES}:]\nscores: out0[:{CLASSES}]\ncoding: distances\ncell_offset: 0\n"
            "channels: bgr\nmean: [103.53, 116.28, 123.675]\nstd: [57.375, 57.12, 58.395]",
            "RetinaFace": "boxes: out0\nscores: out1\nkey_points: out2\ncoding: priors\nbackground: first\n"
            "anchors: [16,16, 32,32, 64,64, 128,128, 256,256, 512,512]\npreprocess: caffe",
            "class first": "class: out0[1]\nscores: out0[2]\nboxes: out0[3:]\ncoding: corners\norder: yx",
            "RT-DETR": "class: out0\nboxes: out1\nscores: out2\ncoding: corners\nunits: fractions\npreprocess: yolo",
            "DETR": "boxes: out1\nscores: out0\ncoding: centres\nunits: fractions\nactivation: softmax\n"
            "background: last\nsuppress: no",
        }
        for name, text in descriptions.items():
            with self.subTest(name):
                model, decoded = self.written(name)
                found, warned = self.detect(model, head=self.file(text.replace("\n", "\r\n"), "utf-16"))
                self.assert_decodes(found, decoded)
                self.assertEqual(warned, "")
                self.assert_decodes(self.detect(self.written(name, thimble_head=text)[0])[0], decoded)

    def test_darknet_sizes_are_exponentials(self) -> None:
        model, _ = self.written("v5 maps")
        table = read.rows_of_maps(read.run(model, read.FRACTIONS.tensor(PIXELS)), 3)
        grid, strides, sizes = read.anchored_cells(SIDE, read.YOLOV5_ANCHORS)
        boxes = read.corners((read.sigmoid(table[:, :2]) + grid) * strides, np.exp(table[:, 2:4]) * sizes)
        text = "boxes: out*[:4]\nobjectness: out*[4]\nscores: out*[5:]\ncoding: darknet\n"
        found, _ = self.detect(model, head=self.file(f"{text}anchors: {read.YOLOV5_ANCHORS.tolist()}"))
        self.assert_decodes(found, (boxes, read.sigmoid(table[:, 4:5]) * read.sigmoid(table[:, 5:]), None))

    def test_anchors_alone_replace_the_stock_ones(self) -> None:
        model, _ = self.written("v5-Lite")
        found, warned = self.detect(model, head=self.file(f"anchors: {read.FACE_ANCHORS.tolist()}"))
        squashed = read.run(model, read.FRACTIONS.tensor(PIXELS))[0][0]
        self.assert_decodes(found, read.yolov5(squashed, SIDE, read.FACE_ANCHORS))
        self.assertEqual(warned, "")

    def test_each_mistake_is_named(self) -> None:
        model, _ = self.written("YOLO-NAS")
        right = "boxes: out0\nscores: out1\ncoding: corners\n"
        for text, message in (
            ("", "it is empty"),
            ("- boxes", "line 1: the file must hold"),
            (right + "unit: pixels", "line 4: there is no key `unit`; did you mean units"),
            (right + "units: metres", "line 4: `units` cannot be .metres.; write one of pixels, fractions"),
            (right + "boxes: out1", "line 4: `boxes` is already on line 1"),
            (right + "anchors: [1, 2]", "line 4: `anchors` has no meaning"),
            (right + "std: [1, 2]", "line 4: `std` must be one number or three"),
            ("boxes: out0\ncoding: corners", "`scores` is missing"),
            (right.replace("out1", "nothing"), '`scores` must name one of the model.s outputs: "out0"'),
            (right.replace("out1", "out1[2:9]"), "not among the 3"),
            (right.replace("out1", "out1[a]"), "line 2: `scores` must be as in"),
            (right.replace("out0", "out0[:3]"), "`boxes` must be 4 fields, not 3"),
            (right.replace("corners", "yolox"), "is not to be decoded"),
            ("anchors: [1, 2]", "no use for `anchors`"),
        ):
            with self.subTest(text), self.assertRaisesRegex(thimble.Error, f"head.yaml: .*{message}"):
                self.detect(model, head=self.file(text))


@unittest.skipUnless((CORPUS / "models/public").is_dir(), "needs the corpus")
class PublicModelsTest(HeadCase):
    def found_in(self, name: str, picture: str, *words: Any) -> Any:
        ran = self.command("detect", "-m", CORPUS / f"models/public/{name}.onnx", CORPUS / "images" / picture, *words)
        self.assertEqual(ran.returncode, 0, ran.stderr)
        return json.loads(ran.stdout)["detections"]

    def test_each_is_read_as_its_documentation_says(self) -> None:
        def hyperlpr(outputs: Any, _: int) -> Any:
            return FAMILIES["landmarks"].decode(outputs)

        def hand_signs(outputs: Any, _: int) -> Any:
            return read.named(outputs[0][:, 3:], outputs[0][:, 2], outputs[0][:, 1])

        for name, side, picture, expects, decode in (
            ("yunet-n-320", 320, "common/zidane.jpg", read.BGR_SAMPLES, read.yunet),
            ("retinaface-640", 640, "common/zidane.jpg", read.CAFFE, read.retinaface),
            ("nanodet-m-320", 320, "common/bus.jpg", read.NANODET, read.nanodet),
            ("deimv2-atto", 320, "common/bus.jpg", read.FRACTIONS, lambda o, _: read.named(o[1], o[2], o[0])),
            ("v5lite-e-320", 320, "common/bus.jpg", read.FRACTIONS, lambda o, side: read.yolov5(o[0][0], side)),
            ("yolox-nano-2021a", 416, "common/bus.jpg", read.IMAGENET, lambda o, side: read.yolox(o[0][0], side)),
            ("hyperlpr-y5fu-320", 320, "plates/eu2.jpg", read.FRACTIONS, hyperlpr),
            ("yolox-naruto-post", 416, "common/bus.jpg", read.BGR_SAMPLES, hand_signs),
        ):
            with self.subTest(name):
                model = CORPUS / f"models/public/{name}.onnx"
                pixels = cv2.resize(np.asarray(Image.open(CORPUS / "images" / picture)), (side, side))
                decoded = decode(read.run(model, expects.tensor(pixels)), side)
                self.assert_decodes(self.detect(model, pixels)[0], decoded, side)

    def test_they_find_the_faces_the_people_and_the_bus(self) -> None:
        for name in ("yunet-n-320", "retinaface-640"):
            faces = self.found_in(name, "common/zidane.jpg", "--conf", 0.8)
            np.testing.assert_allclose(
                [each["box"] for each in faces], [[915, 95, 1056, 279], [551, 266, 659, 420]], atol=10
            )
            self.assertEqual([(each["label"], len(each["keypoints"])) for each in faces], [("face", 5)] * 2)
        for name in ("nanodet-m-320", "deimv2-atto", "v5lite-e-320", "yolox-nano-2021a"):
            labels = [each["label"] for each in self.found_in(name, "common/bus.jpg", "--conf", 0.55)]
            self.assertEqual(set(labels), {"bus", "person"}, name)
            self.assertIn(labels.count("person"), (3, 4), name)


if __name__ == "__main__":
    unittest.main()
