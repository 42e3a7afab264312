"""Pictures and MJPEG on standard input."""

import io
import json
import subprocess
import unittest
from typing import Any

from colorimeter import THIMBLE, colours, detect_command
from onnx import TensorProto, helper
from picture_case import PictureCase
from PIL import Image

LEVELS = [40, 90, 140, 190]


def encoded(level: int, form: str = "JPEG", **options: Any) -> bytes:
    file = io.BytesIO()
    Image.new("RGB", (64, 48), (level,) * 3).save(file, form, **options)
    return file.getvalue()


def with_thumbnail(jpeg: bytes) -> bytes:
    thumbnail = encoded(255)
    return jpeg[:2] + b"\xff\xe1" + (len(thumbnail) + 2).to_bytes(2, "big") + thumbnail + jpeg[2:]


FRAMES = [encoded(level) for level in LEVELS]


class PipesTest(PictureCase):
    def setUp(self) -> None:
        super().setUp()
        self.command = detect_command(self.folder)

    def pipe(self, content: bytes, *arguments: str, status: int = 0) -> list[Any]:
        result = subprocess.run(
            [*self.command, *arguments, "-"], input=content, cwd=self.folder, capture_output=True, check=False
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return [json.loads(line) for line in result.stdout.splitlines()]

    def levels(self, lines: list[Any]) -> list[int]:
        return [round(colours(line).mean()) for line in lines]

    def test_every_frame_is_given_however_they_are_joined(self) -> None:
        part = b"--frame\r\nContent-Type: image/jpeg\r\n\r\n"
        for name, stream in {
            "plain": b"".join(FRAMES),
            "padded": b"".join(frame + bytes(9000) for frame in FRAMES),
            "no end markers": b"".join(frame[:-2] for frame in FRAMES),
            "thumbnails": b"".join(map(with_thumbnail, FRAMES)),
            "progressive": b"".join(encoded(level, progressive=True, restart_marker_rows=1) for level in LEVELS),
            "HTTP": b"".join(part + frame + b"\r\n" for frame in FRAMES) + b"--frame--\r\n",
        }.items():
            with self.subTest(name):
                lines = self.pipe(stream, "--budget", "8M")
                self.assertEqual(self.levels(lines), LEVELS)
                self.assertEqual([(line["frame"], line["time"]) for line in lines], [(i, i / 25) for i in range(4)])

    def test_a_lone_picture_is_no_frame(self) -> None:
        photograph = encoded(40, "MPO", save_all=True, append_images=[Image.new("RGB", (64, 48))] * 2)
        for content in (FRAMES[0], FRAMES[0] + b"trailer" + FRAMES[1], photograph, encoded(40, "BMP")):
            (line,) = self.pipe(content)
            self.assertEqual(self.levels([line]), [40])
            self.assertNotIn("time", line)
        self.assertEqual(self.levels(self.pipe(photograph * 2 + FRAMES[1])), [40, 40, 90])

    def test_a_frame_is_answered_before_the_next_one_comes(self) -> None:
        with subprocess.Popen(
            [*self.command, "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        ) as process:
            assert process.stdin and process.stdout
            process.stdin.write(FRAMES[0] + FRAMES[1])
            self.assertEqual(self.levels([json.loads(process.stdout.readline()) for _ in range(2)]), LEVELS[:2])
        self.assertEqual(process.returncode, 0)

    def test_the_options_of_video_hold(self) -> None:
        lines = self.pipe(FRAMES[3] * 8, "--vid-stride", "3", "--max-frames", "2", "--track", "--save", "out")
        self.assertEqual([line["frame"] for line in lines], [0, 3])
        self.assertTrue(any("track" in found for found in lines[1]["detections"]))
        self.assertEqual(sorted(path.name[-6:] for path in (self.folder / "out").iterdir()), ["_0.jpg", "_3.jpg"])

    def test_a_damaged_frame_fails_alone(self) -> None:
        lines = self.pipe(FRAMES[0] + FRAMES[1][:-20] + FRAMES[2], status=1)
        self.assertEqual(self.levels(lines[::2]), LEVELS[:3:2])
        self.assertIn("frame 1: JPEG data ends", lines[1]["error"])

    def test_a_command_without_video_gives_every_frame_of_a_file(self) -> None:
        path = self.write("a.mjpeg", b"".join(FRAMES))
        command = [THIMBLE, "dense", "-m", "same.onnx", "-o", "out", "--preprocess", "yolo", path.name]
        self.write("same.onnx", identity_model())
        subprocess.run(command, cwd=self.folder, capture_output=True, check=True)
        self.assertEqual(
            sorted(path.name for path in (self.folder / "out").iterdir()), [f"a_{i}.png" for i in range(4)]
        )


def identity_model() -> bytes:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 3, 16, 16]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "same", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    return bytes(model.SerializeToString())


if __name__ == "__main__":
    unittest.main()
