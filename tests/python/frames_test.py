"""Videos, cameras and plates."""

import ctypes
import ctypes.util
import subprocess
import sys
import threading
import time
import unittest
from pathlib import Path

import numpy as np
import onnx
from live import Server
from numpy.typing import NDArray
from onnx import numpy_helper
from PIL import Image
from python_case import BARRIER, CAR, HAS_VIDEO, PLATE_DETECTOR, THIMBLE, PythonCase, chart, command_lines
from shape_models import SIDE, blotches, save_shape_model

import thimble


class PlatesTest(PythonCase):
    def test_it_reads_what_the_command_does(self) -> None:
        [printed] = command_lines("plates", CAR)[0]["detections"]
        reader = thimble.PlateReader(budget="12M")
        for [plate] in (reader(CAR), reader.read(CAR.read_bytes()), reader(Image.open(CAR))):
            self.assertEqual(plate.text, printed["text"])
            self.assertAlmostEqual(plate.score, printed["score"], 2)
            self.assertAlmostEqual(plate.text_confidence, printed["text_confidence"], 2)
            np.testing.assert_allclose(plate.box, printed["box"], atol=0.5)

    def test_patterns(self) -> None:
        self.assertEqual([plate.text for plate in thimble.PlateReader(pattern="###")(CAR)], [""])
        with self.assertRaisesRegex(thimble.Error, "pattern"):
            thimble.PlateReader(pattern="[A-")


@unittest.skipUnless(HAS_VIDEO, "the build has no video plug-in")
class VideoTest(PythonCase):
    def test_frames_give_what_the_command_does(self) -> None:
        lines = command_lines("detect", "-m", PLATE_DETECTOR, "--vid-stride", 40, BARRIER)
        detector = thimble.Detector(PLATE_DETECTOR)
        with thimble.Video(BARRIER, stride=40) as video:
            frames = list(video)
        del video
        self.assertTrue(any(line["detections"] for line in lines))
        for frame, line in zip(frames, lines, strict=True):
            self.assertEqual((frame.number, round(frame.time, 3)), (line["frame"], line["time"]))
            self.assert_is_as_printed(detector(frame), line)
            self.assert_is_as_printed(detector(np.asarray(frame)), line)

    def test_vehicles_are_those_of_the_command(self) -> None:
        lines = command_lines("plates", "--vid-stride", 4, BARRIER)
        vehicles = thimble.PlateReader().vehicles(thimble.Video(BARRIER, stride=4))
        self.assertGreater(len(lines), 1)
        self.assertEqual(
            [(each.plate.text, each.frame, each.sightings, round(each.first_seen, 3)) for each in vehicles],
            [(line["text"], line["frame"], line["sightings"], line["first_seen"]) for line in lines],
        )

    def test_motion_skips_the_frames_that_the_command_does_and_keeps_the_tracks(self) -> None:
        path = self.folder / "parked.mkv"
        still = ["-loop", "1", "-r", "10", "-t", "3", "-i", str(CAR), "-vf", "scale=480:-2", "-preset", "ultrafast"]
        subprocess.run(["ffmpeg", "-v", "error", *still, str(path)], check=True)
        lines = command_lines("detect", "-m", PLATE_DETECTOR, "--track", "--motion", "--motion-heartbeat", 1.15, path)
        found = list(thimble.Detector(PLATE_DETECTOR).track(thimble.Video(path, motion=True, motion_heartbeat=1.15)))
        self.assertEqual([each.frame for each in found], [0, 12, 24])
        self.assertEqual([line["frame"] for line in lines], [0, 12, 24])
        self.assertEqual([each.tracks.tolist() for each in found if each.tracks is not None], [[1]] * 3)
        [vehicle] = thimble.PlateReader().vehicles(thimble.Video(path, motion=True))
        self.assertIn(vehicle.sightings, range(3, 8))

    def test_a_detector_takes_every_picture_and_no_video(self) -> None:
        detector = thimble.Detector(self.model)
        for name in ("chart.bmp", "chart.tiff", "chart.webp"):
            Image.fromarray(chart()).save(self.folder / name, lossless=True)
            self.assert_is_the_chart(detector(self.folder / name))
            self.assert_is_the_chart(detector((self.folder / name).read_bytes()))
            self.assert_is_the_chart(detector(next(thimble.Video(self.folder / name))))
        Image.fromarray(chart()).save(self.folder / "black.tif", compression="jpeg")
        with self.assertRaisesRegex(thimble.Error, "cannot be read as a video"):
            thimble.Video(self.folder / "black.tif")
        with self.assertRaisesRegex(thimble.Error, "barrier.mp4 is a video"):
            detector.detect(BARRIER)

    def encode(self, pixels: NDArray[np.uint8], options: str) -> Path:
        Image.fromarray(pixels).save(self.folder / "frame.png")
        command = f"ffmpeg -v error -nostdin -y -i frame.png -c:v rawvideo {options} frame.nut"
        subprocess.run(command.split(), cwd=self.folder, check=True)
        return self.folder / "frame.nut"

    def test_colours_can_be_forced(self) -> None:
        pixels = np.full((8, 8, 3), (200, 40, 90), np.uint8)
        path = self.encode(pixels, "-vf scale=out_color_matrix=bt709:out_range=pc -pix_fmt yuv444p")
        self.assertGreater(np.abs(np.asarray(next(thimble.Video(path)), int) - pixels).max(), 8)
        forced = next(thimble.Video(path, color_matrix="bt709", color_range="full"))
        np.testing.assert_allclose(np.asarray(forced, int), pixels, atol=2)
        with self.assertRaisesRegex(ValueError, "color_matrix"):
            thimble.Video(path, color_matrix="709")

    def test_a_decoder_can_be_named(self) -> None:
        pixels = blotches(8, 8)
        path = self.encode(pixels, "-pix_fmt rgb24")
        for names in ("h264,rawvideo", ["h264", "rawvideo"]):
            np.testing.assert_array_equal(next(thimble.Video(path, decoder=names)), pixels)
        with self.assertRaisesRegex(thimble.Error, "the video is rawvideo, but h264 decodes h264"):
            thimble.Video(path, decoder="h264")

    def test_shapes_are_in_stored_pixels_that_are_not_square(self) -> None:
        pixels = blotches(SIDE, SIDE)
        frame = next(thimble.Video(self.encode(pixels.repeat(2, axis=1), "-vf setsar=1/2")))
        self.assertEqual((frame.width, frame.height, frame.pixel_aspect), (2 * SIDE, SIDE, 0.5))
        for shape in ("masks", "keypoints", "corners"):
            model = save_shape_model(self.folder / f"{shape}.onnx", f"v8 {shape}")
            square, narrow = (thimble.Detector(model)(each) for each in (pixels, frame))
            self.assertGreater(len(square), 0)
            np.testing.assert_allclose(narrow.boxes, square.boxes * [2, 1, 2, 1], atol=0.01)
            if shape == "masks":
                first, second = (np.asarray(each[0].mask) for each in (square, narrow))
                self.assertLess((first.repeat(2, axis=1) != second).sum(), first.sum() / 2)
            else:
                first, second = (getattr(each, shape)[..., :2] for each in (square, narrow))
                np.testing.assert_allclose(second, first * [2, 1], atol=0.01)

        # Rotated boxes from tiles are rectangles too, once they are shown.
        corners = thimble.Detector(model, tile=64)(frame).corners
        assert corners is not None and len(corners) > len(square)
        shown = corners / [2, 1]
        diagonals = np.linalg.norm(shown[:, :2] - shown[:, 2:], axis=2)
        np.testing.assert_allclose(diagonals[:, 0], diagonals[:, 1], atol=0.01)

    def test_a_bad_file_is_refused_at_once(self) -> None:
        (self.folder / "bad.mp4").write_text("no video")
        for name in ("bad.mp4", "absent.mp4"):
            with self.assertRaisesRegex(thimble.Error, name):
                thimble.Video(self.folder / name)

    def test_a_cut_file_gives_its_frames_and_then_an_error(self) -> None:
        cut = self.folder / "cut.mp4"
        subprocess.run(
            ["ffmpeg", "-v", "error", "-i", BARRIER, "-c", "copy", "-movflags", "faststart", cut], check=True
        )
        cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
        video, numbers = thimble.Video(cut), []
        with self.assertRaisesRegex(thimble.Error, "cut.mp4"):
            for frame in video:
                numbers.append(frame.number)
        self.assertEqual(numbers[:3], [0, 1, 2])
        self.assertEqual(list(video), [])

    def test_the_budget_counts_the_frames_that_are_held(self) -> None:
        with self.assertRaises(thimble.BudgetError):
            thimble.Video(BARRIER, budget="1M")
        self.assertGreater(sum(1 for _ in thimble.Video(BARRIER, budget="12M")), 50)
        with self.assertRaisesRegex(thimble.BudgetError, "barrier.mp4"):
            list(thimble.Video(BARRIER, budget="12M"))

    def test_others_who_use_ffmpeg_are_neither_counted_nor_refused(self) -> None:
        library = ctypes.CDLL(ctypes.util.find_library("avutil"))
        library.av_realloc.restype = ctypes.c_void_p
        library.av_realloc.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
        library.av_free.argtypes = [ctypes.c_void_p]
        block = library.av_realloc(None, 100)
        with thimble.Video(BARRIER, budget="12M") as video:
            block = library.av_realloc(block, 64 << 20)
            self.assertIsNotNone(block)
            self.assertGreater(sum(1 for _ in video), 50)
        library.av_free(block)

    def test_a_cgroups_limit_bounds_a_video_without_a_budget(self) -> None:
        """That is also what keeps hwaccel="auto" from a driver, whose memory cannot be counted."""
        # Files in a private mount stand for the limit, in either version of cgroups.
        limit = """mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir memory &&
                   echo 1000000 | tee memory.max memory/memory.limit_in_bytes >/dev/null && exec "$@" """
        limited = ["unshare", "--map-root-user", "--mount", "sh", "-c", limit, "sh"]
        if "cgroup's" not in subprocess.run([*limited, THIMBLE, "plates", CAR], capture_output=True, text=True).stderr:
            self.skipTest("needs a mount namespace, and cgroups under /sys/fs/cgroup")
        program = f"import thimble; thimble.Video({str(BARRIER)!r})"
        result = subprocess.run([*limited, sys.executable, "-B", "-c", program], capture_output=True, text=True)
        self.assertIn("the stream does not fit the cgroup's memory limit", result.stderr)

    def test_a_camera_is_followed_through_a_restart(self) -> None:
        with Server() as server:
            video = thimble.Video(server.address.replace("//", "//me:secret@"), timeout=30)
            self.addCleanup(video.close)
            before = next(video)
        with self.assertLogs("thimble") as log, Server("--port", server.port, "--size", 64, 32):
            after = next(frame for frame in video if frame.width == 64)
        self.assertGreater(after.number, before.number)
        self.assertAlmostEqual(after.time, time.time(), delta=300)
        self.assertIn("me:***@", log.output[0])

        # The camera is gone again, so only close() ends this.
        threading.Timer(0.2, video.close).start()
        self.assertLess(len(list(video)), 10)
        with self.assertRaisesRegex(thimble.Error, "refused"):
            next(thimble.Video(server.address, retries=0))

    def test_a_vehicle_in_view_is_reported_when_its_camera_is_lost(self) -> None:
        # No cell can pass the threshold now, but for one whose score is a constant.
        model = onnx.load(self.model)
        for tensor in model.graph.initializer:
            value = numpy_helper.to_array(tensor).copy()
            if tensor.name == "half":
                value += 2
            elif tensor.name == "coarse":
                value[0, 0, 0] = 3
            elif tensor.name == "boxes":
                value[0, :, 64] = [32, 32, 16, 8]
            tensor.CopyFrom(numpy_helper.from_array(value, tensor.name))
        onnx.save(model, self.model)

        with Server() as server:
            video = thimble.Video(server.address, timeout=30)
            self.addCleanup(video.close)
            vehicles = thimble.PlateReader(detector=self.model).vehicles(video, early=False, gap=3600)
            next(video)
            threading.Timer(3, server.process.kill).start()
            # Closing the video would report the vehicle too, but only after this long.
            give_up = threading.Timer(30, video.close)
            start = time.monotonic()
            give_up.start()
            self.addCleanup(give_up.cancel)
            with self.assertLogs("thimble"):
                self.assertGreaterEqual(next(vehicles).sightings, 3)
        self.assertLess(time.monotonic() - start, give_up.interval)


if __name__ == "__main__":
    unittest.main()
