"""Decoders by name, and a Jetson's, which mock_jetson.c stands in for."""

import os
import re
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from budgets import Run, Runner, ffmpeg_help
from mock_camera import MockCamera, footage

ROOT = Path(__file__).resolve().parents[2]
MOCK_JETSON = os.environ.get("MOCK_JETSON", str(ROOT / "build/tests/video/libmock_jetson.so"))
H264 = "-c:v libx264 -preset veryfast -pix_fmt yuv420p"
HEVC = "-c:v libx265 -preset ultrafast -x265-params log-level=0 -pix_fmt yuv420p"
VP8 = "-c:v libvpx -deadline realtime"
VP9 = "-c:v libvpx-vp9 -deadline realtime"
AV1 = "-c:v libaom-av1 -cpu-used 8 -usage realtime"
UNCOUNTED = "that the budget does not count"


class DecodersCase(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.runner = Runner(self.folder)

    def succeed(self, *arguments: object, budget: float | None = None) -> Run:
        run = self.runner.run(budget, *arguments)
        self.assertEqual(run.status, 0, run.log)
        self.assertTrue(run.frames)
        return run

    def assert_refused(self, pattern: str, *arguments: object, budget: float | None = None) -> None:
        run = self.runner.run(budget, *arguments)
        self.assertEqual((run.status, run.frames), (1, []), run.log)
        self.assertRegex(run.log, pattern)


class NamesTest(DecodersCase):
    def test_each_video_finds_its_own_and_pictures_need_none(self) -> None:
        sources = [
            self.runner.encode("a.webm", "160x96", 6, VP9),
            self.runner.encode("b.webm", "160x96", 6, VP8),
            self.runner.encode("c.mkv", "160x96", 6, AV1),
            self.runner.encode("d.bmp", "160x96", 1),
        ]
        named = self.succeed("--decoder", "libaom-av1, libvpx,libvpx-vp9", *sources)
        self.assertEqual(len(named.frames), 19)
        self.assertEqual(named.lines, self.succeed(*sources).lines)
        # FFmpeg's own decoder of AV1 works only with a device, which shows that the name is obeyed.
        self.assert_refused("the decoder av1 gave no frame", "--hwaccel", "none", "--decoder", "av1", sources[2])

    def test_a_wrong_name_lists_the_right_ones(self) -> None:
        video = self.runner.encode("a.webm", "160x96", 2, VP9)
        choices = "; for vp9, the installed FFmpeg has vp9, .*libvpx-vp9"
        for budget in (None, 200):
            self.assert_refused(f'no decoder named "vp10"{choices}', "--decoder", "vp9,vp10", video, budget=budget)
            self.assert_refused(f"is vp9, but libvpx decodes vp8{choices}", "--decoder", "libvpx", video, budget=budget)
        self.assert_refused("but aac decodes aac", "--decoder", "aac", video)
        self.assert_refused("a decoder is named as in", "--decoder", ",", video)

    @unittest.skipIf(any(Path("/dev").glob("video*")), "this machine may have such a decoder")
    def test_only_what_is_named_is_fallen_back_on(self) -> None:
        if "V4L2" not in ffmpeg_help("decoder=h264_v4l2m2m"):
            self.skipTest("this FFmpeg was built without V4L2's decoders")
        for codec, options in (("h264", H264), ("vp9", VP9)):
            video = self.runner.encode(f"{codec}.mkv", "160x96", 6, options)
            self.assert_refused(f"cannot open the decoder {codec}_v4l2m2m", "--decoder", f"{codec}_v4l2m2m", video)
            expected = self.succeed(video).lines
            self.assertEqual(self.succeed("--decoder", f"{codec}_v4l2m2m,{codec}", video).lines, expected)
            self.assertEqual(self.succeed("--hwaccel", "v4l2m2m", video).lines, expected)

    def test_a_library_is_held_to_the_budget(self) -> None:
        for decoder, options in (("libvpx", VP8), ("libvpx-vp9", VP9), ("libaom-av1", AV1)):
            job = ["--decoder", decoder, self.runner.encode(f"{decoder}.mkv", "1280x720", 12, options)]
            budget = self.runner.first_named(*job)
            run = self.succeed(*job, budget=budget)
            self.assertLessEqual(run.peak, budget)
            self.assertNotIn(UNCOUNTED, run.log)


def openings(run: Run) -> list[str]:
    return re.findall(r"opened (\w+ at \w+)", run.log)


class JetsonTest(DecodersCase):
    def setUp(self) -> None:
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ))
        self.runner.command = ["env", f"LD_PRELOAD={MOCK_JETSON}", *self.runner.command]

    def assert_as_in_software(self, expected_openings: list[str], *arguments: object) -> None:
        software, own = self.succeed("--hwaccel", "none", *arguments), self.succeed(*arguments)
        self.assertEqual((openings(software), openings(own)), ([], expected_openings))
        self.assertEqual(own.lines, software.lines)

    def test_they_are_told_the_size_and_colours_that_only_the_stream_knows(self) -> None:
        tags = "-colorspace bt709 -color_range pc"
        for codec, options in (("h264", H264), ("hevc", HEVC)):
            for ending in (codec, "mp4"):
                video = self.runner.encode(f"{codec}.{ending}", "164x92", 8, f"{options} {tags}")
                self.assert_as_in_software([f"{codec}_nvmpi at 164x92"], video)

    def test_a_new_size_or_depth_gets_a_new_decoder_and_loses_no_frame(self) -> None:
        for codec, options in (("h264", H264), ("hevc", HEVC)):
            parts = [("160x96", ""), ("320x192", ""), ("320x192", "10le"), ("160x96", "")]
            streams = [self.runner.encode(f"a.{codec}", size, 7, options + depth).read_bytes() for size, depth in parts]
            (video := self.folder / f"all.{codec}").write_bytes(b"".join(streams))
            self.assert_as_in_software([f"{codec}_nvmpi at {size}" for size, depth in parts if not depth], video)

    def test_a_stream_may_start_before_its_first_header(self) -> None:
        video = self.runner.encode("a.h264", "160x96", 12, f"{H264} -g 4 -bf 0")
        stream = video.read_bytes()
        first_slice_after_key_frame = re.search(b"\0\0\0\1\x41", stream)
        assert first_slice_after_key_frame
        video.write_bytes(stream[first_slice_after_key_frame.start() :])
        self.assert_as_in_software(["h264_nvmpi at 160x96"], video)

    def test_auto_falls_back_and_a_name_does_not(self) -> None:
        video = self.runner.encode("a.mp4", "160x96", 3, H264)
        deep = self.runner.encode("deep.mp4", "160x96", 3, f"{H264}10le")
        self.assert_refused("gives only yuv420p, and the video is yuv420p10le", "--decoder", "h264_nvmpi", deep)
        for fault, cause in (("absent", "/dev/v4l2-nvdec"), ("busy", "its device or driver may be missing")):
            os.environ["MOCK_JETSON_FAULT"] = fault
            self.assert_as_in_software([], video)
            self.assert_refused(f"cannot open the decoder h264_nvmpi: .*{cause}", "--decoder", "h264_nvmpi", video)

    def test_under_a_budget_they_must_be_asked_for_and_a_survey_opens_none(self) -> None:
        for codec, options in (("h264", H264), ("hevc", HEVC)):
            video = self.runner.encode(f"{codec}.mp4", "160x96", 6, options)
            self.assertEqual(openings(self.succeed(video, budget=200)), [])
            for request in (["--hwaccel", "jetson"], ["--decoder", f"{codec}_nvmpi"]):
                run = self.succeed(*request, video, budget=200)
                self.assertEqual((openings(run), run.log.count(UNCOUNTED)), ([f"{codec}_nvmpi at 160x96"], 1))
            self.assertNotIn(UNCOUNTED, self.succeed(video).log)

    def test_a_camera_runs_in_the_budget_that_is_named_for_it(self) -> None:
        with MockCamera(footage("1280x720")) as camera:
            for request in (["--hwaccel", "jetson"], ["--decoder", "hevc_nvmpi,h264_nvmpi"]):
                job = [*request, "--timeout", 30, "--max-frames", 5, camera.address]
                run = self.succeed(*job, budget=self.runner.first_named(*job))
                self.assertEqual((len(run.frames), openings(run)), (5, ["h264_nvmpi at 1280x720"]), run.log)


if __name__ == "__main__":
    unittest.main()
