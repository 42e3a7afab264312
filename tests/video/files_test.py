"""`thimble detect` on videos, and on pictures beside them."""

import json
import re
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
from colorimeter import CELLS, colours, detect_command
from PIL import Image

CHART = np.random.default_rng(1).integers(20, 236, (CELLS, CELLS, 3), np.uint8)
LOSSLESS = "-c:v libx264 -qp 0 -preset ultrafast"


def tagged(matrix: str, sample_range: str) -> str:
    scale = f"scale=out_color_matrix={matrix}:out_range={sample_range}:flags=neighbor"
    return f"-vf {scale} -color_range {sample_range} -colorspace"


class FilesTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.command = detect_command(self.folder)
        self.chart = Image.fromarray(CHART).resize((128, 64), Image.Resampling.NEAREST)
        self.chart.save(self.folder / "chart.png")

    def encode(self, outputs: dict[str, str], frames: int = 1) -> list[str]:
        """Makes a video of the chart for each name, with its options."""
        command = ["ffmpeg", "-v", "error", "-loop", "1", "-r", "10", "-i", "chart.png"]
        for name, options in outputs.items():
            command += [
                "-frames:v",
                str(frames),
                "-sws_flags",
                "neighbor+accurate_rnd",
                *options.split(),
                f"file:{name}",
            ]
        subprocess.run(command, cwd=self.folder, check=True, stdin=subprocess.DEVNULL)
        return list(outputs)

    def detect(self, *arguments: object, status: int = 0) -> list[Any]:
        command = ["/usr/bin/time", "-o", "peak", "-qf", "%M", *self.command, *map(str, arguments)]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, status, result.stderr)
        self.log = result.stderr
        self.peak_mebibytes = int((self.folder / "peak").read_text()) / 1024
        return [json.loads(line) for line in result.stdout.splitlines()]

    def assert_shows(self, line: Any, chart: Any, tolerance: float = 3) -> None:
        self.assertLessEqual(np.abs(colours(line) - chart).max(), tolerance, line["source"])

    def test_every_layout_matrix_and_range_gives_the_same_colours(self) -> None:
        raw = ["nv12", "nv21", "yuyv422", "uyvy422", "yuv444p", "yuv420p10le", "yuv420p12be", "bgra", "gbrp16le"]
        outputs = {f"{layout}.nut": f"-c:v rawvideo -pix_fmt {layout}" for layout in raw}
        outputs |= {
            "untagged.mp4": f"{LOSSLESS} -pix_fmt yuv420p",
            "709.mp4": f"{LOSSLESS} -pix_fmt yuv420p {tagged('bt709', 'tv')} bt709",
            "709-full.mkv": f"{LOSSLESS} -pix_fmt yuv420p {tagged('bt709', 'pc')} bt709",
            "2020.ts": f"{LOSSLESS} -pix_fmt yuv420p10le {tagged('bt2020', 'tv')} bt2020nc",
            "jpeg.avi": "-c:v mjpeg -q:v 1 -pix_fmt yuvj422p",
            "vp9.webm": "-c:v libvpx-vp9 -lossless 1 -pix_fmt yuv420p",
            "av1.mkv": "-c:v libaom-av1 -crf 0 -cpu-used 8 -pix_fmt yuv420p",
        }
        lines = self.detect(*self.encode(outputs))
        self.assertEqual([line["source"] for line in lines], list(outputs))
        for line in lines:
            self.assert_shows(line, CHART)
        self.assertEqual(self.log, "")

    def test_the_matrix_and_range_can_be_forced(self) -> None:
        scale = "-vf scale=out_color_matrix=bt709:out_range=pc:flags=neighbor,setparams=range=tv:colorspace=smpte170m"
        names = self.encode({"wrong.mp4": f"{LOSSLESS} -pix_fmt yuv420p {scale}", "rgb.nut": "-c:v rawvideo"})
        for flags in ([], ["--color-matrix", "bt709"], ["--color-range", "full"]):
            self.assertGreater(np.abs(colours(self.detect(*flags, names[0])[0]) - CHART).max(), 8)
        for line in self.detect("--color-matrix", "bt709", "--color-range", "full", *names):
            self.assert_shows(line, CHART)

    def test_hdr_gets_one_warning(self) -> None:
        curves = {"pq.mp4": "smpte2084", "hlg.mkv": "arib-std-b67", "sdr.mp4": "bt709"}
        # FFmpeg 4's program takes the tag from its option, and FFmpeg 7's from the frames.
        tags = "-pix_fmt yuv420p10le -color_trc {0} -vf setparams=color_trc={0}"
        self.detect(*self.encode({name: tags.format(curve) for name, curve in curves.items()}, 3))
        self.assertEqual(re.findall(r"warning: (\S+) is HDR", self.log), ["pq.mp4", "hlg.mkv"])

    def test_the_network_sees_true_proportions_and_a_saved_video_keeps_them(self) -> None:
        # Each is shown as a square, which fills the input. The last two have a tag in their container alone.
        options = f"{LOSSLESS} -pix_fmt yuv420p"
        names = self.encode(
            {
                "tall.h264": f"{options} -vf setsar=1/2",
                "wide.mp4": f"{options} -vf scale=32:64,setsar=2",
                "plain.mp4": options,
                "raw.nut": "-c:v rawvideo -vf setsar=1/2",
            }
        )
        subprocess.run(
            ["ffmpeg", "-v", "error", "-i", "plain.mp4", "-c", "copy", "-aspect", "1", "tagged.mkv"],
            cwd=self.folder,
            check=True,
            stdin=subprocess.DEVNULL,
        )
        names[2] = "tagged.mkv"
        lines = self.detect("--fit", "letterbox", *names)
        self.assertEqual([(line["width"], line["height"]) for line in lines], [(128, 64), (32, 64), *[(128, 64)] * 2])
        for line in lines:
            self.assert_shows(line, CHART, 6)
        self.assertEqual(min(found["box"] for found in lines[0]["detections"]), [8, 4, 24, 12])

        self.detect("--conf", 1, "--save", "out", *names)
        for line in self.detect("--fit", "letterbox", "out"):
            self.assert_shows(line, CHART, 12)

    def test_bare_mjpeg_gives_every_frame(self) -> None:
        names = self.encode(
            {"a.mjpeg": "-q:v 1 -pix_fmt yuvj444p", "http.mjpg": "-q:v 1 -pix_fmt yuvj444p -f mpjpeg"}, 5
        )
        lines = self.detect(*names)
        self.assertEqual([(line["source"], line["frame"]) for line in lines], [(n, i) for n in names for i in range(5)])
        self.assert_shows(lines[-1], CHART)

    def test_a_turned_or_mirrored_video_is_upright(self) -> None:
        self.encode({"plain.mp4": f"{LOSSLESS} -pix_fmt yuv420p"})
        data = (self.folder / "plain.mp4").read_bytes()
        at = data.rindex(b"tkhd") + 44
        shown = {
            (0, 1, -1, 0): np.rot90(CHART, -1),
            (-1, 0, 0, -1): np.rot90(CHART, 2),
            (0, -1, 1, 0): np.rot90(CHART),
            (-1, 0, 0, 1): np.fliplr(CHART),
        }
        for index, (a, b, c, d) in enumerate(shown):
            matrix = struct.pack(">5i", a << 16, b << 16, 0, c << 16, d << 16)
            (self.folder / f"{index}.mp4").write_bytes(data[:at] + matrix + data[at + len(matrix) :])
        lines = self.detect(*(f"{index}.mp4" for index in range(len(shown))))
        self.assertEqual([line["width"] for line in lines], [64, 128, 64, 128])
        for line, chart in zip(lines, shown.values(), strict=True):
            self.assert_shows(line, chart)

    def test_other_pictures_are_read_by_their_content_and_saved_as_png(self) -> None:
        folder = self.folder / "in"
        folder.mkdir()
        self.chart.save(folder / "1.bmp")
        self.chart.quantize(16).save(folder / "2 %d.bmp")
        self.chart.save(folder / "3.tiff", compression="tiff_lzw")
        self.chart.save(folder / "4.jpg", "WEBP", lossless=True)
        self.chart.save(folder / "5.png")
        self.chart.convert("L").save(folder / "6.tif")
        lines = self.detect("--save", "out", "in")
        self.assertEqual(len(lines), 6)
        for line in lines[:5]:
            self.assert_shows(line, CHART, 0.1)
            self.assertNotIn("time", line)
        self.assert_shows(lines[5], (CHART @ [0.299, 0.587, 0.114])[:, :, None], 1)
        self.assertEqual(len(list((self.folder / "out").glob("*.png"))), 6)

    def test_a_file_drops_nothing_but_what_the_stride_skips(self) -> None:
        names = self.encode({"a:b.mp4": "-pix_fmt yuv420p", "raw.h264": "-pix_fmt yuv420p"}, frames=12)
        places = [(line["frame"], line["time"]) for line in self.detect(*names)]
        self.assertEqual(places, [(frame, frame / 10) for frame in range(12)] * 2)
        self.assertEqual([line["frame"] for line in self.detect("--vid-stride", 5, names[0])], [0, 5, 10])
        self.assertEqual(len(self.detect("--max-frames", 2, "--hwaccel", "vaapi", *names)), 4)

    def test_a_saved_video_keeps_its_frames_times_and_colours_and_gains_boxes(self) -> None:
        self.encode({"odd.mkv": "-c:v ffv1 -s 513x255"}, frames=6)
        self.detect("--conf", 1, "--vid-stride", 2, "--save", "plain", "odd.mkv")
        self.detect("--save", "boxed", "odd.mkv")
        self.assertEqual([path.name for path in (self.folder / "plain").iterdir()], ["odd.mp4"])
        lines = self.detect("plain/odd.mp4", "boxed/odd.mp4")
        self.assertEqual([(line["width"], line["time"]) for line in lines[:3]], [(514, 0), (514, 0.2), (514, 0.4)])
        self.assert_shows(lines[2], CHART, 6)
        self.assertGreater(np.abs(colours(lines[3]) - colours(lines[0])).max(), 10)

    def test_bad_files_are_refused_alone(self) -> None:
        self.encode({"good.mp4": "-pix_fmt yuv420p -movflags faststart"}, frames=10)
        (self.folder / "cut.mp4").write_bytes((self.folder / "good.mp4").read_bytes()[:-30])
        (self.folder / "empty.mp4").touch()
        (self.folder / "list.mp4").write_text("ffconcat version 1.0\nfile good.mp4\n")
        lines = self.detect("cut.mp4", "empty.mp4", "list.mp4", "good.mp4", status=1)
        errors = [line["error"] for line in lines if "error" in line]
        for error, cause in zip(errors, ["cut short", "empty", "not a video"], strict=True):
            self.assertIn(cause, error)
        self.assertEqual(sum(line["source"] == "good.mp4" for line in lines), 10)

    def test_a_refusal_names_a_budget_that_works_and_is_kept(self) -> None:
        x264 = "-pix_fmt yuv420p -preset superfast"
        self.encode({"large.mp4": f"{x264} -s 1920x1080 -refs 4", "small.mp4": x264}, frames=10)
        for saving in ([], ["--save", "out"]):
            refusal = self.detect("--budget", "1M", *saving, "large.mp4", status=3)[0]["error"]
            budget = float(re.findall(r"that works is ([\d.]+)M", refusal)[0])
            self.assertEqual(len(self.detect("--budget", f"{budget}M", *saving, "large.mp4")), 10)
            self.assertLessEqual(self.peak_mebibytes, budget)
        lines = self.detect("--budget", "44M", "large.mp4", "small.mp4", "chart.png", status=3)
        self.assertEqual(["error" in line for line in lines], [True] + [False] * 11)
        self.assertLessEqual(self.peak_mebibytes, 44)

    def test_a_small_budget_keeps_ffmpeg_out_and_the_pictures_in(self) -> None:
        self.chart.save(self.folder / "chart.gif")
        lines = self.detect("--budget", "16M", "chart.gif", "chart.png", status=3)
        self.assertIn("needs FFmpeg", lines[0]["error"])
        self.assert_shows(lines[1], CHART, 0.1)
        self.assertLessEqual(self.peak_mebibytes, 16)


if __name__ == "__main__":
    unittest.main()
