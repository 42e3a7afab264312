"""A budget holds for whatever FFmpeg does with a file, and the one that a refusal names works."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from budgets import CHANGE, OVER_BUDGET, Run, Runner, av1_encoder, ffmpeg_help
from colorimeter import THIMBLE
from PIL import Image

X264 = "-c:v libx264 -preset ultrafast"


class FileBudgetsTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.runner = Runner(self.folder)

    def within(self, budget: float, *arguments: object, status: int = 0) -> Run:
        run = self.runner.run(budget, *arguments)
        self.assertEqual(run.status, status, run.log)
        self.assertLessEqual(run.peak, budget)
        return run

    def test_the_first_named_budget_works_and_is_close(self) -> None:
        small_blocks = "log-level=0:ctu=16:min-cu-size=8:bframes=3"
        for name, size, frames, options in [
            ("j2k.mxf", "1280x720", 1, "-c:v jpeg2000 -pix_fmt yuv422p10le"),
            ("short.mkv", "2560x1440", 2, f"-c:v {av1_encoder()} -pix_fmt yuv420p10le"),
            ("raw.avi", "3840x2160", 2, "-c:v rawvideo -pix_fmt bgr24"),
            ("hevc.mp4", "1280x720", 10, f"-c:v libx265 -preset ultrafast -x265-params {small_blocks}"),
        ]:
            self.runner.encode(name, size, frames, options)
        for name in ["j2k.mxf", "short.mkv", "raw.avi", "hevc.mp4"]:
            with self.subTest(name):
                budget = self.runner.first_named(name)
                peak = self.within(budget, name).peak
                self.within(budget - 4, name, status=OVER_BUDGET)
                if name == "short.mkv" and "VideoLAN" not in ffmpeg_help("decoder=libdav1d"):
                    self.skipTest("without dav1d the decoder is libaom, whose forecast is for its worst case")
                self.assertLess(budget, 1.2 * peak + 12)

    def test_a_budget_for_a_list_does_for_its_pictures_and_videos(self) -> None:
        Image.linear_gradient("L").resize((3000, 2000)).convert("RGB").save(self.folder / "a.jpg", progressive=True)
        self.runner.encode("small.avi", "320x240", 2, "-c:v mjpeg")
        self.runner.encode("large.y4m", "4096x4096", 1, "-pix_fmt yuv444p")
        for names in (["a.jpg", "small.avi"], ["small.avi", "a.jpg"], ["a.jpg", "small.avi", "large.y4m"]):
            with self.subTest(names):
                self.within(self.runner.first_named(*names), *names)

    def test_a_tail_of_zeros_ends_the_file_after_its_frames(self) -> None:
        for name, options in {"a.h264": f"{X264} -bf 2", "a.mjpeg": "-c:v mjpeg"}.items():
            with self.subTest(name):
                path = self.runner.encode(name, "320x240", 8, options)
                self.runner.encode("next.avi", "64x64", 1)
                budget = self.runner.first_named(name) + 4
                os.truncate(path, 200 << 20)
                run = self.within(budget, name, "next.avi", status=OVER_BUDGET)
                # The zeros are part of the last frame, as far as anyone can tell.
                self.assertEqual([line["source"] for line in run.frames], [name] * 7 + ["next.avi"])
                self.assertIn(CHANGE, run.log)
                self.assertEqual(run.named, [])

    def test_an_attachment_is_counted(self) -> None:
        (self.folder / "font").write_bytes(bytes(30 << 20))
        self.runner.encode("plain.mkv", "64x64", 2, X264)
        self.runner.encode("heavy.mkv", "64x64", 2, f"{X264} -attach font -metadata:s:t mimetype=font/ttf")
        self.assertIn("attachments", self.within(self.runner.first_named("plain.mkv"), "heavy.mkv", status=3).log)

    def test_a_stream_that_grows_says_so_and_names_a_budget(self) -> None:
        parts = [self.runner.encode("part.h264", size, 3, X264).read_bytes() for size in ("320x240", "2560x1440")]
        (self.folder / "grows.h264").write_bytes(b"".join(parts))
        run = self.within(self.runner.first_named("grows.h264"), "grows.h264", status=OVER_BUDGET)
        self.assertEqual(len(run.frames), 3)
        self.assertIn(f"{CHANGE}: decoding 2560 x 1440 takes", run.log)
        self.assertEqual(len(self.within(run.named[0], "grows.h264").frames), 6)

    def test_a_stream_that_grows_past_its_encoder_says_so(self) -> None:
        parts = [self.runner.encode("part.h264", size, 3, X264).read_bytes() for size in ("320x240", "1920x1080")]
        (self.folder / "grows.h264").write_bytes(b"".join(parts))
        words = "grows.h264", "--save", "out"
        run = self.within(self.runner.first_named(*words) + 25, *words, status=OVER_BUDGET)
        self.assertIn(f"{CHANGE}: encoding 1920 x 1080 takes", run.log)
        self.assertEqual(len(self.within(run.named[0], *words).frames), 6)

    def test_a_long_recording_takes_no_more_than_a_short_one_and_can_be_sought(self) -> None:
        second = self.runner.encode("second.h264", "32x32", 25, X264).read_bytes()
        counted = []
        for seconds in (8, 400):
            (self.folder / "long.h264").write_bytes(second * seconds)
            counted.append(self.within(64, "--conf", 1, "--stats", "--save", "out", "long.h264").stated("streams"))
        self.assertLessEqual(counted[1], counted[0] + 0.1)
        probe = "ffprobe -v error -of json -read_intervals 300%+#1 -show_entries packet=pts_time:format=duration"
        facts = json.loads(subprocess.check_output([*probe.split(), self.folder / "out" / "long.mp4"]))
        self.assertAlmostEqual(float(facts["format"]["duration"]), 400, delta=0.1)
        self.assertAlmostEqual(float(facts["packets"][0]["pts_time"]), 300, delta=2)

    def test_the_statistics_predict_the_peak(self) -> None:
        self.runner.encode("a.mp4", "1920x1080", 6, f"{X264} -refs 3 -bf 2")
        for budget in (None, 500):
            run = self.runner.run(budget, "--stats", "a.mp4")
            self.assertAlmostEqual(run.stated("predicted"), run.peak, delta=0.15 * run.peak)

    def test_the_profiler_still_sees_what_is_counted(self) -> None:
        self.runner.encode("a.h264", "1920x1080", 3, X264)
        self.runner.command = [THIMBLE, "mem", "run", "--json", "heap.json", "--", *self.runner.command]
        run = self.runner.run(200, "--stats", "a.h264")
        self.assertEqual(len(run.frames), 3, run.log)
        self.assertGreater(run.stated("streams"), 9)
        self.assertGreater(json.loads((self.folder / "heap.json").read_text())["peak_bytes"], 9 << 20)

    def test_messages_name_the_real_cause(self) -> None:
        (self.folder / "huge.y4m").write_bytes(b"YUV4MPEG2 W30000 H30000 F25:1 Ip A1:1 C420\nFRAME\n" + bytes(999))
        (self.folder / "list.txt").write_text("photos/a.jpg\n")
        errors = [line["error"] for line in self.runner.run(None, "huge.y4m", "list.txt").lines]
        self.assertIn("larger than the limit of 268435456 pixels", errors[0])
        self.assertIn("but text; if it lists files", errors[1])


if __name__ == "__main__":
    unittest.main()
