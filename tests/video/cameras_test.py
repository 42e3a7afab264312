"""`thimble detect` on a real RTSP server."""

import json
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from colorimeter import detect_command, shown_number
from live import Server, Watcher

# Long enough that a busy machine is not taken for a stalled camera.
TIMEOUT = ["--timeout", "30"]


class CamerasTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.detect = detect_command(self.folder)

    def serve(self, *options: object) -> Server:
        return self.enterContext(Server(*options))

    def watch(self, *arguments: object) -> Watcher:
        return self.enterContext(Watcher([*self.detect, *TIMEOUT, *map(str, arguments)]))

    def test_it_reconnects_after_a_restart(self) -> None:
        server = self.serve()
        watcher = self.watch(server.address)
        before = watcher.next_line()
        server.process.kill()
        watcher.wait_until(lambda: "Connection refused; trying again" in watcher.log)
        self.serve("--port", server.port, "--size", 64, 32)
        after = watcher.next_line(lambda line: line["width"] == 64)
        self.assertGreater(after["frame"], before["frame"])
        self.assertEqual(watcher.end(signal.SIGTERM), 0)
        self.assertIn(": connected", watcher.log)

    def test_a_stalled_camera_holds_up_no_other_and_comes_back(self) -> None:
        stalling, steady = self.serve(), self.serve()
        watcher = self.watch("--timeout", 2, "--retries", 1000, stalling.address, steady.address)
        watcher.next_line(lambda line: line["source"] == stalling.address)
        stalling.process.send_signal(signal.SIGSTOP)
        stalled_at = time.time()
        watcher.wait_until(lambda: f"{stalling.address}: no video came for 2 s" in watcher.log)
        watcher.next_line(lambda line: line["source"] == steady.address and line["read_at"] > stalled_at + 1)
        watcher.wait_until(lambda: f"{stalling.address}: the camera did not answer within 2 s" in watcher.log)
        resumed_at = time.time()
        stalling.process.send_signal(signal.SIGCONT)
        watcher.next_line(lambda line: line["source"] == stalling.address and line["time"] > resumed_at)

    def test_a_wrong_password_ends_that_camera_and_no_password_is_shown(self) -> None:
        server = self.serve("--password", "s3cret@word")
        wrong, right = (server.address.replace("//", f"//admin:{word}@") for word in ("s3cret", "s3cret%40word"))
        listed = self.folder / "gate.streams"
        listed.write_text(f"\ufeff# The gate\r{wrong} \r\n\r\n{right}\n", encoding="utf-8")
        watcher = self.watch("--max-frames", 2, listed)
        self.assertEqual(watcher.end(), 1)
        lines = list(watcher.lines.queue)
        self.assertEqual([line["source"] for line in lines], [server.address.replace("//", "//admin:***@")] * 3)
        errors = [line["error"] for line in lines if "error" in line]
        self.assertEqual(errors, ["the camera refused the user name or password"])
        self.assertNotIn("s3cret", watcher.log)

    def test_a_camera_that_never_answers_is_given_up_without_showing_secrets(self) -> None:
        unused = self.enterContext(socket.socket())
        unused.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unused.getsockname()[1]}"
        shown = {
            f"rtsp://admin:s3@cret@{host}/a": f"rtsp://admin:***@{host}/a",
            f"rtsp://{host}/a?user=me&Password=s3cret&channel=1": f"rtsp://{host}/a?user=me&Password=***&channel=1",
            f"rtsp://{host}/user=me_password=s3cret_channel=1": f"rtsp://{host}/user=me_password=***",
            f"http://admin:s3cret@{host}/a?loginpas=s3cret": f"http://admin:***@{host}/a?loginpas=***",
            f"ftp://admin:s3/cret@{host}/a": f"ftp://admin:***@{host}/a",
        }
        watcher = self.watch(*shown)
        self.assertEqual(watcher.end(), 1)
        self.assertCountEqual([line["source"] for line in watcher.lines.queue], shown.values())
        self.assertNotIn("cret", watcher.log)

    def test_it_follows_a_change_of_resolution_and_saves_both_parts(self) -> None:
        server = self.serve()
        watcher = self.watch("--budget", "128M", "--save", self.folder / "out", server.address)
        self.assertEqual(watcher.next_line()["width"], 128)
        server.tell("size 320 240")
        self.assertEqual(watcher.next_line(lambda line: line["width"] == 320)["height"], 240)
        self.assertEqual(watcher.end(signal.SIGINT), 0)
        self.assertNotIn("trying again", watcher.log)
        probe = ["ffprobe", "-v", "error", "-show_entries", "stream=width", "-of", "csv=p=0"]
        widths = [int(subprocess.check_output([*probe, path])) for path in sorted((self.folder / "out").iterdir())]
        self.assertEqual(widths, [128, 320])

    def test_it_falls_back_to_udp_and_a_signal_closes_the_output(self) -> None:
        server = self.serve("--udp-only")
        self.assertEqual(self.watch("--rtsp-transport", "tcp", "--retries", 0, server.address).end(), 1)
        labels = self.folder / "labels"
        command = [*self.detect, *TIMEOUT, "--format", "coco", "--save-txt", str(labels), server.address]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not any(labels.glob("*.txt")):
                time.sleep(0.05)
            process.terminate()
            self.assertRegex(json.loads(process.communicate()[0])[0]["image_id"], r"^camera-1_\d+$")
        self.assertEqual(process.returncode, 0)

    def test_after_damage_it_waits_for_a_key_frame(self) -> None:
        watcher = self.watch("--max-frames", 7, self.serve("--damage").address)
        self.assertEqual(watcher.end(), 0)
        numbers = [shown_number(line) for line in watcher.lines.queue]
        self.assertEqual(len(numbers), 7)
        self.assertEqual([number for number in numbers if number % 10 >= 3], [])

    def test_a_camera_whose_key_frames_are_all_damaged_is_still_watched(self) -> None:
        watcher = self.watch("--max-frames", 3, self.serve("--split-key-frames").address)
        self.assertEqual(watcher.end(), 0)
        self.assertEqual(watcher.lines.qsize(), 3)

    def test_a_slow_reader_gets_the_newest_frame_and_the_drops_are_counted(self) -> None:
        command = [*self.detect, *TIMEOUT, self.serve().address]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, pipesize=4096) as process:
            assert process.stdout
            process.stdout.readline()
            time.sleep(3)
            lines = [json.loads(process.stdout.readline()) for _ in range(12)]
            process.kill()
        self.assertGreater(lines[-1]["dropped"], 0)
        self.assertEqual({line["frame"] - line["dropped"] - index for index, line in enumerate(lines)}, {1})

    def test_a_camera_that_does_not_fit_is_refused_alone(self) -> None:
        large, small = self.serve("--size", 2560, 1440), self.serve()
        watcher = self.watch("--budget", "36M", "--max-frames", 1, large.address, small.address)
        self.assertEqual(watcher.end(), 3)
        lines = {line["source"]: line for line in watcher.lines.queue}
        self.assertIn("decoding 2560 x 1440 takes", lines[large.address]["error"])
        self.assertEqual(lines[small.address]["width"], 128)


if __name__ == "__main__":
    unittest.main()
