"""Cameras under a budget, and cameras that send what they should not."""

import json
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from budgets import CHANGE, Runner
from live import Watcher
from mock_camera import PARAMETER_SETS, MockCamera, footage, kind_of

# Long enough that a busy machine is not taken for a stalled camera.
TIMEOUT = ["--timeout", "30"]


def peak_of(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


class CameraBudgetsTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.runner = Runner(self.folder)

    def camera(self, size: str) -> MockCamera:
        return self.enterContext(MockCamera(footage(size)))

    def watch(self, budget: float, *arguments: object) -> Watcher:
        command = [*self.runner.command, *TIMEOUT, "--budget", f"{budget}M", *map(str, arguments)]
        return self.enterContext(Watcher(command))

    def test_the_first_named_budget_does_for_all_cameras(self) -> None:
        for sizes in (["1920x1080", "1280x720"], ["640x360"] * 16):
            with self.subTest(len(sizes)):
                job = [*TIMEOUT, "--max-frames", 3, *(self.camera(size).address for size in sizes)]
                budget = self.runner.first_named(*job)
                run = self.runner.run(budget, *job)
                self.assertEqual((run.status, len(run.frames)), (0, 3 * len(sizes)), run.log)
                self.assertLessEqual(run.peak, budget)
                self.assertNotIn("trying again", run.log)

    def test_with_no_frame_to_spare_it_waits_for_the_network_and_then_catches_up(self) -> None:
        camera = self.camera("2560x1440")
        camera.frames_per_second = 5
        budget = self.runner.first_named(camera.address)
        command = [*self.runner.command, *TIMEOUT, "--budget", f"{budget}M", camera.address]
        # Output that nobody reads holds the frame in the network.
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, pipesize=4096) as process:
            assert process.stdout
            process.stdout.readline()
            time.sleep(3)
            lines = [json.loads(process.stdout.readline()) for _ in range(8)]
            peak = peak_of(process.pid)
            process.terminate()
            self.assertNotIn(b"trying again", process.communicate()[1])
        self.assertGreater(lines[-1]["dropped"], 5)
        self.assertLessEqual(peak, budget)

    def test_an_endless_frame_ends_that_connection_alone(self) -> None:
        faulty, sound = self.camera("320x240"), self.camera("640x360")
        budget = self.runner.first_named(faulty.address, sound.address) + 4
        watcher = self.watch(budget, faulty.address, sound.address)
        watcher.next_line(lambda line: line["source"] == faulty.address)
        faulty.fault = "endless frame"
        watcher.wait_until(lambda: f"{faulty.address}: {CHANGE}" in watcher.log)
        faulty.fault, mended_at = None, time.time()
        watcher.next_line(lambda line: line["source"] == faulty.address and line["time"] > mended_at)
        watcher.next_line(lambda line: line["source"] == sound.address)
        self.assertLessEqual(peak_of(watcher.process.pid), budget)
        self.assertNotIn(sound.address, watcher.log)

    def test_a_camera_that_outgrows_its_encoder_is_still_watched_and_is_saved_again(self) -> None:
        camera = self.camera("320x240")
        job = ["--save", self.folder / "out", camera.address]
        budget = self.runner.first_named(*job) + 10
        watcher = self.watch(budget, *job)
        watcher.next_line()
        camera.frames = footage("1280x720")
        for _ in range(3):
            watcher.next_line(lambda line: line["width"] == 1280)
        camera.frames = footage("320x240")
        watcher.next_line(lambda line: line["width"] == 320)
        self.assertLessEqual(peak_of(watcher.process.pid), budget)
        self.assertEqual(watcher.end(signal.SIGTERM), 0)
        self.assertEqual(watcher.log.count("watched but not saved"), 1, watcher.log)
        probe = ["ffprobe", "-v", "error", "-show_entries", "stream=width", "-of", "csv=p=0"]
        widths = [int(subprocess.check_output([*probe, path])) for path in (self.folder / "out").iterdir()]
        self.assertEqual(widths, [320, 320])

    def test_packets_that_never_decode_are_an_outage(self) -> None:
        camera = self.camera("320x240")
        camera.frames = [[unit for unit in frame if kind_of(unit) not in PARAMETER_SETS] for frame in camera.frames]
        run = self.runner.run(None, "--timeout", 1, "--retries", 1, camera.address)
        self.assertEqual((run.status, camera.connections), (1, 2))
        self.assertIn("video came for 1 s, but none of it could be decoded; trying again", run.log)

    def test_a_camera_that_answers_with_another_transport_is_named_for_it(self) -> None:
        camera = self.enterContext(MockCamera([], "wrong transport"))
        run = self.runner.run(None, *TIMEOUT, "--retries", 0, "--rtsp-transport", "tcp", camera.address)
        self.assertIn("does not offer its stream over TCP", run.lines[0]["error"])


if __name__ == "__main__":
    unittest.main()
