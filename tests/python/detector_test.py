import io
import os
import shutil
import unittest
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from python_case import CAR, PLATE_DETECTOR, ROOT, PythonCase, chart, command_lines

import thimble

CORPUS = Path(os.environ.get("THIMBLE_SHARED", ROOT.parent / "shared")) / "corpus"


def encoded_chart() -> bytes:
    content = io.BytesIO()
    Image.fromarray(chart()).save(content, "PNG")
    return content.getvalue()


class DetectorTest(PythonCase):
    def test_the_results_are_arrays_of_their_own(self) -> None:
        detector = thimble.Detector(self.model)
        found = detector(chart())
        nothing = detector.detect(np.zeros((128, 127, 3), np.uint8))
        self.assert_is_the_chart(found)
        self.assertEqual((found.boxes.dtype, found.scores.dtype, found.classes.dtype), ("f4", "f4", "i4"))
        self.assertEqual((len(found), len(nothing), nothing.boxes.shape), (2, 0, (0, 4)))
        self.assertEqual((nothing.width, nothing.height), (127, 128))
        self.assertEqual(detector.labels, ("red", "green", "蓝"))

    def test_every_form_of_a_picture_gives_the_same(self) -> None:
        pixels, content = chart(), encoded_chart()
        odd_name = self.folder / os.fsdecode(b"caf\xe9 \n.png")
        odd_name.write_bytes(content)
        read_only = chart()
        read_only.flags.writeable = False
        forms: dict[str, Any] = {
            "path": odd_name,
            "text": str(odd_name),
            "bytes": content,
            "bytearray": bytearray(content),
            "memoryview": memoryview(content),
            "encoded array": np.frombuffer(content, np.uint8),
            "read-only": read_only,
            "cropped": np.pad(pixels, ((3, 3), (5, 5), (0, 0)))[3:-3, 5:-5],
            "bottom up": pixels[::-1].copy()[::-1],
            "mirrored": pixels[:, ::-1].copy()[:, ::-1],
            "reversed channels": pixels[..., ::-1].copy()[..., ::-1],
            "planar": pixels.transpose(2, 0, 1).copy().transpose(1, 2, 0),
            "Fortran": np.asfortranarray(pixels),
            "alpha": np.dstack([pixels, pixels[..., 0]]),
            "alpha cut off": np.dstack([pixels, pixels[..., 0]])[..., :3],
            "Pillow": Image.fromarray(pixels),
            "palette": Image.fromarray(pixels).quantize(),
        }
        detector = thimble.Detector(self.model)
        for name, form in forms.items():
            with self.subTest(name):
                self.assert_is_the_chart(detector(form))
        self.assert_is_the_chart(detector(pixels[..., ::-1].copy(), channels="bgr"))
        self.assert_is_the_chart(detector(pixels[..., ::-1], channels="bgr"))
        self.assert_is_the_chart(detector(content, channels="bgr"))

    def test_grey_and_thin_pictures(self) -> None:
        detector = thimble.Detector(self.model)
        grey = chart()[..., 0]
        forms: list[Any] = [grey, grey.copy(), grey[..., np.newaxis], Image.fromarray(grey.astype(np.uint16) * 257)]
        for form in forms:
            self.assertEqual(detector(form).boxes.tolist(), [[32, 16, 48, 32]])
        red = np.array([255, 0, 0], np.uint8)
        for shape in ((1, 1, 3), (50, 50, 3)):
            self.assertEqual(detector(np.broadcast_to(red, shape)).labels, ("red",) * 64)

    def test_pixels_are_not_copied(self) -> None:
        detector = thimble.Detector(self.model)
        large = np.zeros((2000, 2000, 3), np.uint8)
        detector(large)
        with thimble.measure_memory() as in_place:
            for view in (large, large[9:, 9:], large[::-1], large[..., ::-1]):
                detector(view)
        with thimble.measure_memory() as copied:
            detector(large[:, ::-1])
        self.assertLess(in_place.peak_bytes, 100_000)
        self.assertGreaterEqual(copied.peak_bytes, large.size)

    def test_options(self) -> None:
        def labels(**options: Any) -> tuple[str, ...]:
            return thimble.Detector(self.model, **options)(chart()).labels

        self.assertEqual(labels(confidence=0.95), ("red",))
        self.assertEqual(labels(max_detections=np.int64(1), iou=np.float32(0.5)), ("red",))
        self.assertEqual(labels(classes=np.array([2])), ("蓝",))
        self.assertEqual(labels(head="yolov8"), ("red", "蓝"))
        self.assertEqual(labels(classes="RED"), ("red",))
        self.assertEqual(labels(classes=iter(["蓝", 0]), threads=3, budget=4 << 20), ("red", "蓝"))

    def test_it_finds_what_the_command_does(self) -> None:
        [line] = command_lines("detect", "-m", PLATE_DETECTOR, "--imgsz", "256x384", CAR)
        self.assertTrue(line["detections"])
        self.assert_is_as_printed(thimble.Detector(PLATE_DETECTOR, input_size=(256, 384))(CAR), line)

    @unittest.skipUnless(CORPUS.exists(), "needs the corpus")
    def test_yolov5n_in_16m(self) -> None:
        model, picture = CORPUS / "models/yolov5n.onnx", CORPUS / "images/common/bus.jpg"
        with thimble.measure_memory() as usage:
            found = thimble.Detector(model, budget="16M")(picture)
        self.assert_is_as_printed(found, command_lines("detect", "-m", model, picture)[0])
        self.assertLess(usage.peak_bytes + usage.peak_mapped_bytes, 16 << 20)

    def test_a_refusal_names_a_budget_that_works(self) -> None:
        with self.assertRaisesRegex(thimble.BudgetError, "smallest budget") as refusal:
            thimble.Detector(PLATE_DETECTOR, input_size=320, budget="100K")
        detector = thimble.Detector(PLATE_DETECTOR, input_size=320, budget=refusal.exception.needed_bytes)
        self.assertEqual(len(detector(CAR)), 1)

    def test_bad_input_is_named_and_leaves_it_usable(self) -> None:
        detector = thimble.Detector(self.model)
        cut = self.folder / os.fsdecode(b"cut\xff.jpg")
        cut.write_bytes(CAR.read_bytes()[:4096])
        cases: list[tuple[Any, type[Exception], str]] = [
            (cut, thimble.Error, r"cut\\xff.jpg: JPEG data ends at byte 4096"),
            (self.folder / "absent.jpg", thimble.Error, "absent.jpg.*No such file"),
            (self.folder, thimble.Error, "folder|directory"),
            (b"", thimble.Error, "empty"),
            (b"no picture", thimble.Error, "not a picture"),
            ("rtsp://me:secret@127.0.0.1/", thimble.Error, r"me:\*\*\*@.*thimble.Video"),
            ("a\0b", ValueError, "null byte"),
            (np.zeros((8, 8, 3)), TypeError, "uint8.*float64"),
            (np.zeros((3, 8, 8), np.uint8), ValueError, r"channels last.*\(3, 8, 8\)"),
            (np.zeros((0, 8, 3), np.uint8), ValueError, r"\(0, 8, 3\)"),
            (None, TypeError, "not NoneType"),
        ]
        for picture, kind, message in cases:
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                detector.detect(picture)
        self.assert_is_the_chart(detector(chart()))

    def test_bad_options_are_named(self) -> None:
        cases: list[tuple[dict[str, Any], type[Exception], str]] = [
            ({"model": self.folder / "absent.onnx"}, thimble.Error, "absent.onnx.*No such file"),
            ({"model": CAR}, thimble.Error, "car.jpg"),
            ({"budget": "lots"}, ValueError, "budget.*lots"),
            ({"budget": 0}, ValueError, "budget"),
            ({"budget": 16e6}, TypeError, "budget"),
            ({"threads": 1000}, ValueError, "threads"),
            ({"precision": "int8"}, ValueError, "precision must be one of full, half"),
            ({"confidence": float("nan")}, ValueError, "confidence"),
            ({"iou": "0.5"}, TypeError, "iou"),
            ({"max_detections": 2**40}, ValueError, "max_detections"),
            ({"classes": []}, ValueError, "empty"),
            ({"classes": ["mauve"]}, ValueError, "mauve"),
            ({"classes": [3]}, thimble.Error, "no class 3"),
            ({"head": "yolov7-nms"}, thimble.Error, "does not fit"),
            ({"input_size": 96}, thimble.Error, "fixed"),
        ]
        for options, kind, message in cases:
            arguments: dict[str, Any] = {"model": self.model, **options}
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                thimble.Detector(**arguments)

    def test_detectors_of_one_file_share_its_weights(self) -> None:
        detectors, sizes = [], []
        for model in (PLATE_DETECTOR, PLATE_DETECTOR, shutil.copy(PLATE_DETECTOR, self.folder)):
            with thimble.measure_memory() as usage:
                detectors.append(thimble.Detector(model, input_size=64, threads=1))
            sizes.append(usage.live_bytes + usage.mapped_bytes)
        self.assertLess(sizes[1], sizes[2] - PLATE_DETECTOR.stat().st_size)

    def test_a_replaced_file_is_loaded_again(self) -> None:
        old = thimble.Detector(self.model)
        Path(shutil.copy(PLATE_DETECTOR, self.folder)).replace(self.model)
        self.assertEqual(len(thimble.Detector(self.model).labels), 1)
        self.assert_is_the_chart(old(chart()))


if __name__ == "__main__":
    unittest.main()
