"""A full disk, a closed pipe, Ctrl-C and a bad cache each end with a clear message, and leave no half-written file."""

import hashlib
import json
import os
import resource
import shutil
import signal
import subprocess
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from colorimeter import THIMBLE
from command_case import PLATE_PICTURE, CommandCase, lines_of

MANY_PICTURES = ["a.png"] * 900  # Their results are more than a pipe holds.
EARLIER = b"an earlier result"
# Runs its arguments with a full file system on out/, and prints what they left there.
ON_A_FULL_DISK = (
    *("unshare", "--map-root-user", "--mount", "sh", "-c"),
    """mount -t tmpfs -o size=1 none out && echo > out/full || exit
    "$@" > /dev/null; status=$?; ls -A out; exit $status""",
    "sh",
)


class WritingTest(CommandCase):
    def writers(self) -> list[tuple[str, list[Any]]]:
        """Each command that writes a file into out/, with that file's name."""
        (self.folder / "out").mkdir()
        return [
            ("a.png", [*self.detect, "a.png", "--save", "out"]),
            ("a.txt", [*self.detect, "a.png", "--save-txt", "out"]),
            ("car.jpg", ["plates", PLATE_PICTURE, "--save", "out"]),
            ("y.npy", ["run", "means.onnx", "--input", "x.npy", "--output", "out"]),
            ("m.thimble", ["pack", "means.onnx", "-o", "out/m.thimble"]),
            ("plan.html", ["plan", "means.onnx", "--html", "out/plan.html"]),
            ("heap.json", ["mem", "ltrace", "calls.log", "--json", "out/heap.json"]),
            ("heap.html", ["mem", "ltrace", "calls.log", "--html", "out/heap.html"]),
        ]

    def assert_each_keeps_the_earlier_file(self, message: bytes, **how: Any) -> None:
        for name, words in self.writers():
            with self.subTest(name):
                path = self.folder / "out" / name
                path.write_bytes(EARLIER)
                self.assertIn(message, self.thimble(*words, **how).stderr)
                self.assertEqual(self.contents("out"), {name: EARLIER})
                self.thimble(*words)
                self.assertNotEqual(path.read_bytes(), EARLIER)
            path.unlink()

    def test_a_write_that_fails_midway(self) -> None:
        self.assert_each_keeps_the_earlier_file(b"File too large", status=1, limits={resource.RLIMIT_FSIZE: 100})

    def test_ctrl_c_while_a_file_has_a_temporary_name(self) -> None:
        faulty = {"LD_PRELOAD": os.environ["FAULTY_DISK"]}
        self.assert_each_keeps_the_earlier_file(b"error: interrupted", status=-signal.SIGINT, environment=faulty)

    def test_a_full_disk(self) -> None:
        writers = self.writers()
        trial = subprocess.run([*ON_A_FULL_DISK, "true"], cwd=self.folder, capture_output=True, check=False)
        if trial.returncode != 0:
            self.skipTest("this user cannot mount a tmpfs in a namespace of its own")
        for name, words in writers:
            with self.subTest(name):
                result = self.thimble(*words, status=1, under=ON_A_FULL_DISK)
                self.assertIn(f"out/{name}: No space left on device".encode(), result.stderr)
                self.assertEqual(result.stdout, b"full\n")

    def test_standard_output_on_a_full_disk(self) -> None:
        for words in (
            [*self.detect, "a.png"],
            [*self.classify, "a.png"],
            ["plates", PLATE_PICTURE],
            ["plan", "means.onnx"],
            ["bench", "means.onnx", "--runs", "1"],
            ["cow", THIMBLE],
            ["mem", "ltrace", "calls.log"],
            ["--help"],
        ):
            with self.subTest(words[0]):
                result = self.thimble(*words, status=1, under=("sh", "-c", '"$@" > /dev/full', "sh"))
                self.assertIn(b"No space left on device", result.stderr)


class BatchTest(CommandCase):
    def start(self, *words: str, under: tuple[str, ...] = ()) -> tuple[subprocess.Popen[bytes], Any]:
        """Gives the process and its output, once the first of that has come."""
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            [*under, THIMBLE, *self.detect, *words], cwd=self.folder, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
        )
        self.addCleanup(process.kill)
        output: Any = process.stdout
        output.peek()
        return process, output

    def test_a_closed_pipe_ends_it_and_says_where(self) -> None:
        process, output = self.start(*MANY_PICTURES)
        output.close()
        self.assertRegex(process.communicate()[1], rb"^error: standard output was closed at a.png, which is \d+ of 900")
        self.assertEqual(process.returncode, 128 + signal.SIGPIPE)

    def test_ctrl_c_ends_it_between_pictures_with_its_output_complete(self) -> None:
        process, output = self.start(*MANY_PICTURES, "--format", "coco", "--save-txt", "out")
        process.send_signal(signal.SIGINT)
        done = len({box["image_id"] for box in json.load(output)})
        self.assertEqual(process.communicate()[1].decode(), f"error: interrupted at a.png, which is {done} of 900\n")
        self.assertEqual(process.returncode, -signal.SIGINT)
        saved = list(self.contents("out").values())
        self.assertEqual(saved, [saved[0]] * done)

    def test_hanging_up_twice_completes_the_saved_video(self) -> None:
        if not (Path(THIMBLE).parent / "libexec" / "thimble" / "thimble-ffmpeg.so").exists():
            self.skipTest("this build reads no video")
        (self.folder / "long.y4m").write_bytes(b"YUV4MPEG2 W16 H16 F25:1 C420\n" + (b"FRAME\n" + b"\x80" * 384) * 900)
        process, output = self.start("long.y4m", "--save", "out")
        for _ in range(2):
            time.sleep(0.2)  # By then it waits for the pipe, so the first signal cannot have ended it.
            process.send_signal(signal.SIGHUP)
        frames = len(output.readlines())
        process.communicate()
        self.assertEqual(process.returncode, -signal.SIGHUP)
        self.assertEqual(list(self.contents("out")), ["long.mp4"])
        self.assertEqual(len(lines_of(self.thimble(*self.detect, "out/long.mp4"))), frames)
        self.assertLess(frames, 900)

    def test_under_nohup_it_goes_on(self) -> None:
        process, output = self.start(*MANY_PICTURES, under=("nohup",))
        process.send_signal(signal.SIGHUP)
        self.assertEqual(len(output.readlines()), 900)
        process.communicate()
        self.assertEqual(process.returncode, 0)

    def test_an_unreadable_subfolder_gets_a_warning_and_the_rest_their_results(self) -> None:
        for name in ("disk/a", "disk/lost+found", "disk/photos", "disk/unentered/below"):
            (self.folder / name).mkdir(parents=True)
            shutil.copy(self.folder / "a.png", self.folder / name)
        for name, mode in (("disk/lost+found", 0), ("disk/unentered", 0o400)):
            (self.folder / name).chmod(mode)
            self.addCleanup((self.folder / name).chmod, 0o700)
        # Without these two capabilities, root is held to the modes too.
        held = ("setpriv", "--bounding-set=-dac_override,-dac_read_search") if os.getuid() == 0 else ()
        result = self.thimble(*self.detect, "-r", "disk", under=held)
        self.assertEqual([line["source"] for line in lines_of(result)], ["disk/a/a.png", "disk/photos/a.png"])
        self.assertEqual(
            result.stderr.decode().splitlines(),
            [
                f"warning: cannot read the folder disk/{name}: Permission denied"
                for name in ("lost+found", "unentered/below")
            ],
        )
        self.thimble(*self.detect, "-r", "disk/lost+found", "a.png", status=1, under=held)


class CacheTest(CommandCase):
    CONTENT = bytes(range(256)) * 4096

    def serve(self, clients: int) -> str:
        """The server stops halfway through the content until that many clients have come so far."""
        halfway = threading.Barrier(clients, timeout=60)

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                content = CacheTest.CONTENT
                self.send_response(200)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content[: len(content) // 2])
                halfway.wait()
                self.wfile.write(content[len(content) // 2 :])

            def log_message(self, *_: Any) -> None:
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    def test_an_unwritable_cache_is_named_with_the_way_round_it(self) -> None:
        (self.folder / "cache").mkdir()
        (self.folder / "cache" / "thimble").symlink_to("/proc/self")  # Even root cannot write there.
        for cache in (self.folder / "a.png", self.folder / "cache"):
            environment = {"XDG_CACHE_HOME": str(cache), "THIMBLE_MODEL_MIRROR": self.serve(1), "no_proxy": "*"}
            message = self.thimble("detect", "a.png", status=1, environment=environment).stderr.decode()
            self.assertRegex(message, f"^error: cannot get the default model .*cannot .*{cache}.* with -m\n$")

    def test_two_downloads_at_once_leave_one_whole_file(self) -> None:
        fetch = shutil.which("thimble-fetch", path=Path(THIMBLE).parent / "libexec" / "thimble")
        checksum = hashlib.sha256(self.CONTENT).hexdigest()
        command = [str(fetch), "--sha256", checksum, "--patience", "60", "-o", "cache/model", self.serve(2)]
        (self.folder / "cache").mkdir()
        downloads = [subprocess.Popen(command, cwd=self.folder, env={}) for _ in range(2)]
        self.assertEqual([download.wait() for download in downloads], [0, 0])
        self.assertEqual(self.contents("cache"), {"model": self.CONTENT})


if __name__ == "__main__":
    unittest.main()
