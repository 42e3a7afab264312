"""Cameras over HTTP, TLS and V4L2, and video on a pipe."""

import json
import os
import signal
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

from budgets import Runner
from colorimeter import ROOT, colours
from live import Server, Watcher
from web_camera import LEVELS, USER, TlsFront, WebCamera, certificate

MOCK_DEVICE = os.environ.get("MOCK_DEVICE", str(ROOT / "build/tests/video/libmock_device.so"))
PATIENT = ("--timeout", 30, "--retries", 0)


class SourceCase(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.runner = Runner(self.folder)
        self.enterContext(mock.patch.dict(os.environ, no_proxy="127.0.0.1"))

    def frames(self, count: int, *arguments: object, budget: float | None = None) -> list[Any]:
        run = self.runner.run(budget, *PATIENT, "--max-frames", count, *arguments)
        self.assertEqual((run.status, len(run.frames)), (0, count), run.log)
        self.assertNotIn("s3cret", run.log + json.dumps(run.lines))
        if budget is not None:
            self.assertLessEqual(run.peak, budget)
        return run.frames

    def frames_in_least_budget(self, count: int, *arguments: object) -> list[Any]:
        return self.frames(count, *arguments, budget=self.runner.first_named(*PATIENT, *arguments))

    def assert_refused(self, cause: str, *arguments: object) -> None:
        run = self.runner.run(None, *PATIENT, *arguments)
        self.assertEqual((run.status, run.frames), (1, []), run.log)
        self.assertIn(cause, run.log)
        self.assertNotIn("s3cret", run.log)

    def watch(self, *arguments: object) -> Watcher:
        return self.enterContext(Watcher([*self.runner.command, *map(str, arguments)]))


class HttpTest(SourceCase):
    def setUp(self) -> None:
        super().setUp()
        self.camera = self.enterContext(WebCamera())

    def test_a_stream_gives_its_frames_within_the_budget_that_is_named(self) -> None:
        for line in self.frames_in_least_budget(6, self.camera.address("stream")):
            self.assertEqual(round(colours(line).mean()), LEVELS[line["frame"] % len(LEVELS)])

    def test_a_snapshot_address_is_asked_again_at_intervals_longer_than_the_timeout(self) -> None:
        lines = self.frames(2, "--poll", 1.5, "--timeout", 1.4, self.camera.address("snapshot"))
        self.assertEqual([round(colours(line).mean()) for line in lines], LEVELS[:2])
        self.assertGreater(lines[1]["time"] - lines[0]["time"], 0.1)

    def test_a_frame_is_given_before_the_next_and_lost_cameras_come_back(self) -> None:
        watcher = self.watch(
            "--timeout", 1, "--retries", 1000, self.camera.address("one"), self.camera.address("short")
        )
        for path in ("one", "short"):
            watcher.next_line(lambda line, path=path: line["source"].endswith(path) and line["frame"] > 0)  # type: ignore[misc]
        self.assertEqual(watcher.end(signal.SIGTERM), 0)
        self.assertIn("/one: no video came for 1 s; trying again", watcher.log)
        self.assertIn("/short: the camera ended the stream; trying again", watcher.log)

    def test_what_is_wrong_is_named(self) -> None:
        self.assert_refused("refused the user name or password", self.camera.address("stream", "admin:s3cret2"))
        self.assert_refused("no stream at this path", self.camera.address("none"))
        self.assert_refused("gives text/html; over HTTP, only MJPEG", self.camera.address("login"))
        self.assert_refused("holds no whole JPEG", self.camera.address("cut"))


class TlsTest(SourceCase):
    def check(self, scheme: str, inner_port: int, path: str) -> tuple[TlsFront, str, Path]:
        own, other = certificate(self.folder, "own"), certificate(self.folder, "other", "127.0.0.2")
        front, impostor = (self.enterContext(TlsFront(shown, inner_port)) for shown in (own, other))
        address, impostors = (f"{scheme}://{USER}@127.0.0.1:{each.port}/{path}" for each in (front, impostor))
        self.assert_refused("not signed by any in the CA file", "--ca-file", own, impostors)
        self.assert_refused("is for another host name or address", "--ca-file", other, impostors)
        self.assertEqual(impostor.heard, b"")
        self.assert_refused("holds no certificate in PEM form", "--ca-file", own.with_suffix(".key"), address)
        self.frames_in_least_budget(3, "--ca-file", own, address)
        return front, address, own

    def test_rtsps(self) -> None:
        server = self.enterContext(Server("--password", "s3cret"))
        front, address, _ = self.check("rtsps", server.port, "live")
        self.assertIn(b"TEARDOWN", front.heard)
        self.frames_in_least_budget(1, address)

    def test_the_named_budget_does_for_a_camera_that_misses_the_survey(self) -> None:
        own = certificate(self.folder, "own")
        front = self.enterContext(TlsFront(own, self.enterContext(Server()).port))
        address = f"rtsps://127.0.0.1:{front.port}/live"
        budget = self.runner.first_named(*PATIENT, address)
        front.turns_next_away = True
        self.frames(1, "--rtsp-transport", "tcp", address, budget=budget)  # Or it would try UDP at once.
        self.assertFalse(front.turns_next_away)

    def test_https(self) -> None:
        _, address, own = self.check("https", self.enterContext(WebCamera()).port, "snapshot")
        self.assert_refused("an authority that the system trusts", address)
        self.assert_refused("was not checked", "--ca-file", own, address.replace("snapshot", "plain"))


class DeviceTest(SourceCase):
    def test_a_mock_gives_its_sound_frames_and_says_what_it_lacks(self) -> None:
        device = self.folder / "camera"
        device.touch()
        self.runner.command = ["env", f"LD_PRELOAD={MOCK_DEVICE}", *self.runner.command]
        for line in self.frames_in_least_budget(7, f"v4l2://{device}?size=64x48&rate=29.97&format=yuyv"):
            self.assertEqual(colours(line)[:, :, 1].round().tolist(), [[0, 0, 255, 255]] * 4)
        self.assert_refused("no 640x480 in yuyv; its nearest is 64x48", f"v4l2://{device}?size=640x480")
        self.assert_refused("no rate of 15 at this size and format; its nearest is 10", f"v4l2://{device}?rate=15")
        self.assert_refused("does not offer mjpeg, but yuyv", f"v4l2://{device}?format=mjpeg")

    def test_what_is_wrong_is_named(self) -> None:
        self.assert_refused("No such file", "/dev/v4l/by-id/no-such-camera")
        self.assert_refused("not a V4L2 device", "v4l2:///dev/null")
        for parameter, cause in {"size=720p": "written as", "rate=-1": "must be from", "fps=5": "takes size"}.items():
            self.assert_refused(cause, f"/dev/video-none?{parameter}")


class PipeTest(SourceCase):
    def pipe(self, content: bytes, *arguments: object) -> tuple[int, list[Any], bytes]:
        command = [*self.runner.command, *map(str, arguments)]
        result = subprocess.run(command, input=content, capture_output=True, check=False, timeout=300)
        return result.returncode, [json.loads(line) for line in result.stdout.splitlines()], result.stderr

    def fifo(self, content: bytes) -> Path:
        path = self.folder / "fifo"
        path.unlink(missing_ok=True)
        os.mkfifo(path)
        threading.Thread(target=path.write_bytes, args=[content], daemon=True).start()
        return path

    def test_it_gives_what_the_file_does(self) -> None:
        for name, options in {"a.h264": "", "a.hevc": "-preset ultrafast", "a.ts": "-c:v libx264"}.items():
            path = self.runner.encode(name, "128x96", 12, options)
            expected = [line | {"source": "-"} for line in self.runner.run(None, path).lines]
            self.assertEqual(len(expected), 12)
            # Under a budget, the first bytes are read twice.
            for budget in ([], ["--budget", "128M"]):
                self.assertEqual(self.pipe(path.read_bytes(), *budget, "-"), (0, expected, b""), name)
        lines = self.runner.run(128, self.fifo(path.read_bytes())).lines
        self.assertEqual([line | {"source": "-"} for line in lines], expected)

    def test_a_named_pipe_with_a_picture_or_nothing_outlasts_the_restart(self) -> None:
        picture = self.runner.encode("a.png", "64x48", 1).read_bytes()
        self.assertEqual(len(self.runner.run(12, self.fifo(picture)).frames), 1)
        self.assertIn("is empty", self.runner.run(12, self.fifo(b"")).log)

    def test_as_a_camera_it_outlasts_a_silence_and_ends_with_its_input(self) -> None:
        # Its parameter sets come only once.
        stream = self.runner.encode("a.h264", "128x96", 40, "-tune zerolatency").read_bytes()
        watcher = self.watch("--budget", "128M", "--timeout", 1, "pipe://-")
        os.write(watcher.input.fileno(), stream[: len(stream) // 2])
        watcher.next_line()
        watcher.wait_until(lambda: "no video came for 1 s" in watcher.log)
        os.write(watcher.input.fileno(), stream[len(stream) // 2 :])
        watcher.input.close()
        self.assertEqual(watcher.end(), 0, watcher.log)
        self.assertEqual(watcher.lines.queue[-1]["frame"], 39)

    def test_a_signal_ends_the_wait_for_it(self) -> None:
        watcher = self.watch("-")
        os.write(watcher.input.fileno(), self.runner.encode("a.h264", "128x96", 20).read_bytes())
        watcher.next_line()
        self.assertEqual(watcher.end(signal.SIGTERM), -signal.SIGTERM)

    def test_what_is_no_video_is_an_error(self) -> None:
        for content, source, cause in [
            (b"", "pipe://-", b"the pipe is empty"),
            (b"Good morning" * 99, "pipe://-", b"not a video"),
            (b"Good morning" * 99, "-", b"not a picture, but text"),
        ]:
            status, _, log = self.pipe(content, source)
            self.assertEqual(status, 1, log)
            self.assertIn(cause, log)


if __name__ == "__main__":
    unittest.main()
