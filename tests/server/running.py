"""A `thimble serve` of the test's own, on ports that the kernel chose, and what its clients have in common."""

import http.client
import io
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from typing_extensions import Self

ROOT = Path(__file__).resolve().parents[2]
THIMBLE = os.environ.get("THIMBLE_PROGRAM", str(ROOT / "build/thimble"))
# A real detector that needs no corpus, and a picture in which it finds something.
MODEL = ROOT / "models/plate-detector.onnx"
CAR = ROOT / "examples/car.jpg"
DETECTION = "/v1/vision/detection"
# Only a failing test waits this long.
PATIENCE_SECONDS = 60

os.environ["no_proxy"] = "*"
os.environ.pop("THIMBLE_API_KEY", None)


def wait_until(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.01)


def serve_command(*options: object, model: Path = MODEL) -> list[str]:
    return [THIMBLE, "serve", "-m", str(model), "--port", "0", *map(str, options)]


def refusal_to_start(*options: object, model: Path = MODEL) -> tuple[int, str]:
    command = serve_command(*options, model=model)
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=PATIENCE_SECONDS)
    return result.returncode, result.stderr


def smallest_budget(*options: object, model: Path = MODEL) -> float:
    """In MiB, as the refusal names it."""
    status, message = refusal_to_start(*options, "--budget", "1M", model=model)
    assert status == 3, message
    return float(re.findall(r"the smallest budget that works is ([\d.]+)M", message)[0])


class DidNotStartError(Exception):
    def __init__(self, status: int, log: str) -> None:
        super().__init__(f"status {status}: {log}")
        self.status = status
        self.log = log


class Server:
    def __init__(self, *options: object, model: Path = MODEL, environment: dict[str, str] | None = None) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.log_path = Path(self.folder.name) / "log"
        with self.log_path.open("w") as log:
            command = serve_command(*options, model=model)
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | (environment or {}))
        wait_until(lambda: "Listening on" in self.log() or self.process.poll() is not None)
        if (status := self.process.poll()) is not None:
            with self.folder:
                raise DidNotStartError(status, self.log())
        self.url = re.findall(r"Listening on (\S+)", self.log())[0]
        self.port = int(self.url.rsplit(":", 1)[1])
        self.endpoint = "".join(re.findall(r"ZeroMQ at (\S+)", self.log()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.process.send_signal(signal.SIGTERM)
        try:
            assert self.process.wait(PATIENCE_SECONDS) == 0 or failure, self.log()
        finally:
            self.process.kill()
            self.folder.cleanup()

    def log(self) -> str:
        return self.log_path.read_text()

    def mebibytes(self, key: str) -> float:
        return int(re.findall(rf"{key}:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0]) / 1024

    def resident_code_kib(self, library: str) -> int:
        maps = Path(f"/proc/{self.process.pid}/smaps").read_text()
        return sum(map(int, re.findall(rf" r-xp .*/{library}\.so.*\n(?:.*\n)+?Rss: +(\d+)", maps)))

    def connect(self, sending: bytes = b"") -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE_SECONDS)
        connection.sendall(sending)
        return connection

    def ask(self, request: bytes) -> tuple[int, Any]:
        with self.connect(request) as connection:
            return read_reply(connection)

    def health(self) -> Any:
        return self.ask(b"GET /health HTTP/1.1\r\nHost: test\r\n\r\n")[1]


def head(*headers: str, path: str = DETECTION) -> bytes:
    return "\r\n".join([f"POST {path} HTTP/1.1", "Host: test", *headers, "", ""]).encode()


def post(picture: bytes, path: str = DETECTION) -> bytes:
    body = b'--edge\r\nContent-Disposition: form-data; name="image"\r\n\r\n' + picture + b"\r\n--edge--\r\n"
    return head("Content-Type: multipart/form-data; boundary=edge", f"Content-Length: {len(body)}", path=path) + body


def read_reply(connection: socket.socket) -> tuple[int, Any]:
    """The status, and the JSON; or the bytes, for what libmicrohttpd refuses by itself."""
    with http.client.HTTPResponse(connection) as reply:
        reply.begin()
        body = reply.read()
        return reply.status, json.loads(body) if reply.getheader("Content-Type") == "application/json" else body


def encoded(picture: Image.Image, kind: str = "JPEG", **options: Any) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def printed(picture: bytes, command: str, *options: object) -> Any:
    """What another command finds in the picture: the reference for the server's answers."""
    words = [THIMBLE, command, *map(str, options), "-"]
    return json.loads(subprocess.run(words, input=picture, capture_output=True, check=True).stdout)["detections"]


def agrees(predictions: Any, detections: Any) -> bool:
    """Another plan may change the last bits, and the server rounds to whole pixels."""
    return len(predictions) == len(detections) and all(
        served["label"] == (f"Plate: {found['text']}" if "text" in found else found["label"])
        and abs(served["confidence"] - found["score"]) < 0.001
        and np.allclose([served[key] for key in ("x_min", "y_min", "x_max", "y_max")], found["box"], 0, 0.6)
        for served, found in zip(predictions, detections, strict=True)
    )


def tensor_request(tensor: Any) -> list[bytes]:
    header = {"shape": list(tensor.shape), "dtype": tensor.dtype.name, "model_type": "yologeneric"}
    return [json.dumps(header).encode(), tensor.tobytes()]


def rows_agree(reply: bytes, detections: Any, size: tuple[int, int]) -> bool:
    expected = np.zeros((20, 6))
    for row, found in zip(expected, detections, strict=False):
        left, top, right, bottom = np.array(found["box"]) / (size * 2)
        row[:] = found["class"], found["score"], top, left, bottom, right
    return len(reply) == 480 and np.allclose(np.frombuffer(reply, np.float32).reshape(20, 6), expected, 0, 0.001)
