"""Uses every library that a wheel or an archive carries, through whichever `thimble` is on the path.

Run it in a folder that stage_inputs and make_samples.py have filled, on a system that has none of those libraries.
"""

import functools
import hashlib
import http.server
import json
import os
import shutil
import sqlite3
import ssl
import subprocess
import tempfile
import threading
import unittest
import urllib.request
from pathlib import Path
from unittest import mock

SAMPLES = json.loads(Path("samples.json").read_text())
DETECT = ["detect", "-m", "colorimeter.onnx", *SAMPLES["options"]]
# Of 255. Lossy codecs blur the cells' edges, and a wrong colour matrix is off by more.
MOST_COLOUR_ERROR = 8
PREFIX = Path(shutil.which("thimble") or "").resolve().parents[1]


def run(*arguments: object, program: object = "thimble") -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in (program, *arguments)]
    return subprocess.run(words, capture_output=True, text=True, check=False, timeout=600)


class Site(http.server.SimpleHTTPRequestHandler):
    """Serves this folder, and keeps what is posted."""

    def __init__(self, posts: list[bytes], *arguments: object) -> None:
        self.posts = posts
        super().__init__(*arguments)  # type: ignore[arg-type]

    def do_POST(self) -> None:
        self.posts.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


class CarriedTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.posts: list[bytes] = []

    def start_site(self, has_tls: bool = False) -> str:
        site = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Site, self.posts))
        if has_tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain("site.pem", "key.pem")
            site.socket = context.wrap_socket(site.socket, server_side=True)
        threading.Thread(target=site.serve_forever, daemon=True).start()
        self.addCleanup(site.server_close)
        self.addCleanup(site.shutdown)
        return f"127.0.0.1:{site.server_port}"

    def output_of(self, *arguments: object, program: object = "thimble") -> str:
        result = run(*arguments, program=program)
        self.assertEqual(result.returncode, 0, result.stdout[-2000:] + result.stderr)
        self.assertNotIn("no version information", result.stderr)
        return result.stdout

    def assert_shows_the_cells(self, files: list[Path], frames: int) -> None:
        self.assertTrue(files)
        lines = [json.loads(line) for line in self.output_of(*DETECT, *files).splitlines()]
        self.assertEqual([line["source"] for line in lines], [str(file) for file in files for _ in range(frames)])
        side = len(SAMPLES["cells"])
        for line in lines:
            self.assertEqual(len(line["detections"]), side * side * 3, line["source"])
            for found in line["detections"]:
                column, row = (int(edge * side / line["width"]) for edge in found["box"][:2])
                wanted = SAMPLES["cells"][row][column][found["class"]]
                self.assertAlmostEqual(255 * found["score"], wanted, delta=MOST_COLOUR_ERROR, msg=line["source"])

    def test_pictures(self) -> None:
        self.assert_shows_the_cells(sorted(Path("samples").glob("picture*")), 1)

    def test_videos(self) -> None:
        self.assert_shows_the_cells(sorted(Path("samples").glob("video*")), SAMPLES["frames"])

    def test_a_saved_video_can_be_read(self) -> None:
        self.output_of("plates", "--max-frames", 2, "--save", self.folder, "barrier.mp4")
        self.assertEqual(len(self.output_of(*DETECT, self.folder / "barrier.mp4").splitlines()), 2)

    def test_the_server(self) -> None:
        command = ["thimble", "serve", "-m", "plate-detector.onnx", "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
            try:
                assert server.stdout
                address = next(line for line in server.stdout if line.startswith("Listening on")).split()[-1]
                part = b'--edge\r\nContent-Disposition: form-data; name="image"; filename="car.jpg"\r\n\r\n'
                body = part + Path("car.jpg").read_bytes() + b"\r\n--edge--\r\n"
                headers = {"Content-Type": "multipart/form-data; boundary=edge"}
                request = urllib.request.Request(f"{address}/v1/vision/detection", body, headers)
                with urllib.request.urlopen(request, timeout=300) as answer:
                    self.assertEqual(json.load(answer)["count"], 1)
            finally:
                server.terminate()

    def test_the_camera_service_records_and_calls_a_webhook(self) -> None:
        settings = {
            "cameras": {"gate": {"source": str(Path("barrier.mp4").resolve()), "stride": 4, "plates": {}}},
            "outputs": {"hook": {"webhook": f"http://{self.start_site()}/"}},
            "record": "events.db",
        }
        (self.folder / "watch.yaml").write_text(json.dumps(settings))
        self.output_of("watch", self.folder / "watch.yaml")
        self.assertIn(b"KX7351R", b"".join(self.posts))
        record = sqlite3.connect(self.folder / "events.db")
        self.addCleanup(record.close)
        self.assertIn("KX7351R", "".join(record.iterdump()))

    def test_a_download_checks_the_certificate(self) -> None:
        wanted = Path("car.jpg").read_bytes()
        options = ["--sha256", hashlib.sha256(wanted).hexdigest(), "-o", self.folder / "copy"]
        options.append(f"https://{self.start_site(has_tls=True)}/car.jpg")
        fetch = PREFIX / "libexec/thimble/thimble-fetch"
        self.assertIn("certificate", run(*options, program=fetch).stderr)
        with mock.patch.dict(os.environ, SSL_CERT_FILE="site.pem"):
            self.output_of(*options, program=fetch)
        self.assertEqual((self.folder / "copy").read_bytes(), wanted)

    def test_an_elf_file_is_read(self) -> None:
        self.assertIn("thimble-webp", self.output_of("cow", PREFIX / "libexec/thimble/thimble-webp"))

    def test_what_is_not_carried_is_named(self) -> None:
        address = self.start_site()
        for arguments, advice in (
            (["serve", "-m", "plate-detector.onnx", "--port", 0, "--zmq", f"ipc://{self.folder}/zmq"], "libzmq5"),
            ([*DETECT, "--retries", 0, f"rtsps://{address}/"], "thimble-video"),
            ([*DETECT, "--retries", 0, f"https://{address}/"], "thimble-video"),
            (["plates", "--device", "cuda", "car.jpg"], "nvcc"),
        ):
            with self.subTest(arguments=arguments):
                result = run(*arguments)
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(advice, result.stdout + result.stderr)


if __name__ == "__main__":
    unittest.main()
