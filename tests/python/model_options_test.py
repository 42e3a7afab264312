"""What a caller can say about a model and its pictures, and the classifier."""

import pickle
import unittest
import warnings
from typing import Any

import numpy as np
from onnx import TensorProto, helper
from PIL import Image
from python_case import PythonCase, chart, command_lines, save_model

import thimble


def as_yuv(rgb: Any) -> tuple[Any, Any, Any]:
    """BT.601 in limited range, with one U and V for each 2 x 2 pixels."""
    matrix = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]) / 255
    y, u, v = np.moveaxis(np.round(rgb @ matrix.T + [16, 128, 128]).astype(np.uint8), 2, 0)
    return y, u[::2, ::2], v[::2, ::2]


class ModelOptionsTest(PythonCase):
    def test_labels_are_a_list_or_a_file(self) -> None:
        (self.folder / "names.txt").write_text("x\r\ny\r\nz\r\n", encoding="utf-8-sig")
        for labels in (iter("xyz"), self.folder / "names.txt"):
            detector = pickle.loads(pickle.dumps(thimble.Detector(self.model, labels=labels, classes="Z")))
            self.assertEqual(detector(chart()).labels, ("z",))
        with self.assertRaisesRegex(thimble.Error, "names 1 classes, but the model has 3"):
            thimble.Detector(self.model, labels=["x"])
        with self.assertRaisesRegex(TypeError, "mapping"):
            thimble.Detector(self.model, labels={0: "x"})  # type: ignore[dict-item]

    def test_preprocessing(self) -> None:
        detector = thimble.Detector(self.model, preprocessing=thimble.Preprocessing(channels="bgr"))
        self.assert_is_the_chart(detector(chart()[..., ::-1]))
        with self.assertRaisesRegex(ValueError, "three channels"):
            thimble.Detector(self.model, preprocessing=thimble.Preprocessing(mean=[1]))

    def test_a_box_for_each_class_and_suppression_across_them(self) -> None:
        yellow = np.zeros((64, 64, 3), np.uint8)
        yellow[:8, :8] = 255, 230, 0
        self.assertEqual(thimble.Detector(self.model)(yellow).labels, ("red",))
        self.assertEqual(thimble.Detector(self.model, multi_label=True)(yellow).labels, ("red", "green"))
        self.assertEqual(thimble.Detector(self.model, multi_label=True, agnostic_nms=True)(yellow).labels, ("red",))

    def test_a_model_in_memory(self) -> None:
        detector = thimble.Detector(self.model.read_bytes())
        self.assert_is_the_chart(thimble.Detector(bytes(self.model))(chart()))
        self.model.unlink()
        self.assert_is_the_chart(pickle.loads(pickle.dumps(detector))(chart()))
        self.assertRegex(repr(detector), r"model=<\d+ bytes>")

    def test_yuv_arrays(self) -> None:
        y, u, v = as_yuv(chart())
        arrays: dict[Any, Any] = {
            "nv12": np.concatenate([y, np.stack([u, v], 2).reshape(-1, 128)]),
            "i420": np.concatenate([y, u.reshape(-1, 128), v.reshape(-1, 128)]),
            "yuyv": np.stack([y, np.stack([u, v], 2).reshape(-1, 128).repeat(2, 0)], 2),
        }
        detector = thimble.Detector(self.model)
        expected = detector(chart())
        for layout, array in arrays.items():
            with self.subTest(layout):
                found = detector(array, channels=layout)
                self.assertEqual((found.labels, found.width, found.height), (expected.labels, 128, 128))
                np.testing.assert_array_equal(found.boxes, expected.boxes)
                np.testing.assert_allclose(found.scores, expected.scores, atol=0.01)
                with self.assertRaisesRegex(ValueError, layout):
                    detector(chart(), channels=layout)


class ClassifierTest(PythonCase):
    def setUp(self) -> None:
        super().setUp()
        self.model = save_model(
            self.folder / "means.onnx",
            [helper.make_node("GlobalAveragePool", ["images"], ["means"])],
            [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, 16, 16])],
            [helper.make_tensor_value_info("means", TensorProto.FLOAT, [1, 3, 1, 1])],
        )
        self.picture = self.folder / "teal.png"
        Image.new("RGB", (20, 30), (0, 255, 102)).save(self.picture)

    def test_it_names_what_the_command_does_with_the_same_warning(self) -> None:
        with self.assertWarnsRegex(thimble.ModelWarning, "assuming --preprocess imagenet") as caught:
            classifier = thimble.Classifier(self.model, top_k=2)
        self.assertEqual(caught.filename, __file__)
        printed = command_lines("classify", "-m", self.model, "-k", 2, self.picture)[0]["classes"]
        best = classifier(self.picture)
        self.assertEqual((len(best), list(best.labels)), (2, [each["label"] for each in printed]))
        np.testing.assert_allclose(best.scores, [each["score"] for each in printed], atol=1e-6)

    def test_preprocessing_ends_the_warning(self) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            best = thimble.Classifier(self.model, preprocessing=thimble.Preprocessing(preset="yolo", fit="stretch"))(
                self.picture
            )
        self.assertEqual(best.classes.tolist(), [1, 2, 0])
        np.testing.assert_allclose(best.scores, np.exp([1, 0.4, 0]) / np.exp([1, 0.4, 0]).sum(), atol=1e-5)


if __name__ == "__main__":
    unittest.main()
