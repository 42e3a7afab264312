"""What can be done with results, many sources in one call, options as attributes, and tiles."""

import gc
import io
import json
import pickle
import unittest
import warnings
import weakref
from typing import Any

import numpy as np
from PIL import Image
from python_case import BARRIER, CAR, HAS_VIDEO, PLATE_DETECTOR, PythonCase, chart, command_lines
from shape_models import SIDE, blotches, save_shape_model

import thimble


class ResultsTest(PythonCase):
    def test_indexing_slicing_and_filtering(self) -> None:
        found = thimble.Detector(save_shape_model(self.folder / "masks.onnx", "v8 masks"))(blotches(SIDE, SIDE))
        assert found.masks is not None
        self.assertEqual([each.score for each in found], found.scores.tolist())
        self.assertIs(found[-1].mask, found.masks[-1])
        self.assertEqual(found[np.int64(1)].label, found.labels[1])
        self.assertRaises(IndexError, lambda: found[len(found)])
        ones = np.flatnonzero(found.classes == 1)
        self.assertTrue(0 < len(ones) < len(found))
        choice: Any
        for choice, indices in ((slice(1, 3), [1, 2]), ([2, 0], [2, 0]), (found.classes == 1, ones), ([], [])):
            part = found[choice]
            np.testing.assert_array_equal(part.boxes, found.boxes[indices])
            self.assertEqual(part.masks, tuple(found.masks[index] for index in indices))
            self.assertEqual(part.labels, tuple(found.labels[index] for index in indices))
        self.assertEqual(found.masks[0].area, np.asarray(found.masks[0]).sum())

    def test_xywh_crops_and_json(self) -> None:
        Image.fromarray(chart()).save(path := self.folder / "chart.png")
        found = thimble.Detector(self.model)(path)
        np.testing.assert_array_equal(found.xywh, [[40, 24, 16, 16], [72, 104, 16, 16]])
        np.testing.assert_array_equal(found.crops()[1], chart()[96:112, 64:80])
        self.assertEqual([json.loads(found.to_json())], command_lines("detect", "-m", self.model, path))

    def test_plotting_reads_the_picture_again_and_does_not_keep_it(self) -> None:
        pixels = np.ascontiguousarray(chart()[..., ::-1])
        found = thimble.Detector(self.model)(pixels, channels="bgr")
        drawn = found.plot()
        np.testing.assert_array_equal(drawn[24, 40], [255, 0, 0])
        self.assertGreater((drawn != chart()).any(2).sum(), 200)
        found.save(self.folder / "drawn.png")
        np.testing.assert_array_equal(Image.open(self.folder / "drawn.png"), drawn)
        self.assertEqual(Image.open(io.BytesIO(found._repr_jpeg_() or b"")).size, (128, 128))
        self.assertRaisesRegex(ValueError, "must end in", found.save, self.folder / "drawn.gif")

        reference = weakref.ref(pixels)
        copy = pickle.loads(pickle.dumps(found))
        del pixels
        gc.collect()
        self.assertIsNone(reference())
        self.assertIsNone(found._repr_jpeg_())
        self.assertRaisesRegex(thimble.Error, "pass it as `picture`", found.plot)
        np.testing.assert_array_equal(copy.plot(chart()), drawn)
        self.assertRaisesRegex(thimble.Error, "results for one of 128 x 128", found.plot, chart()[:64])


class SourcesTest(PythonCase):
    def test_lists_and_folders_are_read_as_they_are_asked_for(self) -> None:
        (self.folder / "many").mkdir()
        for name in ("b", "a"):
            Image.fromarray(chart()).save(self.folder / f"many/{name}.png")
        results = thimble.Detector(self.model)([chart(), self.folder / "many", self.folder / "absent.png"])
        for source in (None, str(self.folder / "many/a.png"), str(self.folder / "many/b.png")):
            found = next(results)
            self.assert_is_the_chart(found)
            self.assertEqual(found.source, source)
        self.assertRaisesRegex(thimble.Error, "absent.png", next, results)

    @unittest.skipUnless(HAS_VIDEO, "needs FFmpeg")
    def test_a_video_gives_its_frames_with_its_rate_and_length(self) -> None:
        with thimble.Video(BARRIER) as video:
            times = [frame.time for frame in video]
        self.assertEqual(video.length, len(times))
        self.assertAlmostEqual(1 / (video.rate or 0), times[1] - times[0])
        results: Any = thimble.Detector(self.model)(BARRIER)
        for number, found in zip(range(3), results, strict=False):
            self.assertEqual((found.source, found.frame, found.time), (str(BARRIER), number, times[number]))
            self.assertEqual(found.plot().shape, (found.height, found.width, 3))

    def test_without_a_model_it_takes_the_commands_default(self) -> None:
        (self.folder / "thimble").mkdir()
        self.model.rename(self.folder / "thimble/yolox_nano-c789161e.onnx")
        program = "import thimble; print(thimble.Detector().labels[0])"
        self.assertEqual(self.run_python(program, XDG_CACHE_HOME=str(self.folder)), "red")


class OptionsTest(PythonCase):
    def test_thresholds_for_one_call_and_for_good(self) -> None:
        detector = thimble.Detector(self.model)
        self.assertEqual(len(detector(chart(), confidence=0.95)), 1)
        self.assertEqual(len(detector(chart(), confidence=0.001)), 64)
        self.assertEqual((len(detector(chart())), detector.confidence), (2, 0.25))
        detector.confidence = 0.95
        self.assertEqual(len(detector(chart())), 1)
        self.assertEqual(len(pickle.loads(pickle.dumps(detector))(chart())), 1)

    def test_any_option_can_be_set_and_a_wrong_value_changes_nothing(self) -> None:
        detector: Any = thimble.Detector(self.model)
        detector.classes = ["蓝"]
        for name, value in (("confidence", 2), ("classes", ["mauve"]), ("budget", 100)):
            self.assertRaises((ValueError, thimble.BudgetError), setattr, detector, name, value)
        self.assertEqual((detector(chart()).labels, detector.classes), (("蓝",), ["蓝"]))

    def test_a_near_miss_of_a_name_warns_and_any_other_does_not(self) -> None:
        detector: Any = thimble.Detector(self.model)
        for name in ("conf", "confidance"):
            self.assertWarnsRegex(UserWarning, "did you mean confidence", setattr, detector, name, 0.8)
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            detector.camera_name = "gate"
        self.assertEqual(detector.camera_name, "gate")
        self.assertRaises(AttributeError, getattr, detector, "absent")


class TilesTest(PythonCase):
    def test_each_small_object_is_found_once_whatever_cuts_it(self) -> None:
        car = np.asarray(Image.open(CAR).convert("RGB"))
        [plate] = thimble.Detector(PLATE_DETECTOR)(car).boxes
        height, width, _ = car.shape
        mosaic = np.tile(car, (4, 5, 1))
        expected = np.array([plate + np.tile([x * width, y * height], 2) for y in range(4) for x in range(5)])
        Image.fromarray(mosaic).save(path := self.folder / "mosaic.png", compress_level=1)
        self.assertLess(len(thimble.Detector(PLATE_DETECTOR)(mosaic)), len(expected) / 2)

        found = thimble.Detector(PLATE_DETECTOR, tile=width, confidence=0.5)(mosaic)
        self.assertEqual(len(found), len(expected))
        self.assertLess(np.abs(found.boxes[:, None] - expected).max(2).min(0).max(), (plate[2] - plate[0]) / 5)
        [line] = command_lines("detect", "-m", PLATE_DETECTOR, "--tile", width, "--conf", 0.5, path)
        self.assert_is_as_printed(found, line)

    def test_key_points_and_corners_move_with_their_tile(self) -> None:
        pixels = blotches(SIDE, 160)
        for kind in ("keypoints", "corners"):
            model = save_shape_model(self.folder / "model.onnx", f"v8 {kind}")
            tiled = thimble.Detector(model, tile=SIDE, iou=1)(pixels)
            right = thimble.Detector(model, iou=1)(pixels[:, -SIDE:])
            inner = right[(right.boxes[:, 0] > 2) & np.isin(right.scores, tiled.scores)]
            self.assertGreater(len(inner), 3)
            for each in inner:
                moved, own = getattr(tiled[tiled.scores == each.score][0], kind), getattr(each, kind)
                is_inside = own[:, 0] > 0
                np.testing.assert_allclose(moved[is_inside, :2], own[is_inside, :2] + [160 - SIDE, 0], atol=1e-3)

    def test_masks_are_refused(self) -> None:
        model = save_shape_model(self.folder / "model.onnx", "v8 masks")
        self.assertRaisesRegex(thimble.Error, "across tiles", thimble.Detector, model, tile=64)


if __name__ == "__main__":
    unittest.main()
