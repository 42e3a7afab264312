"""A camera's web server on loopback, and TLS in front of any server. Each is a context manager."""

import base64
import contextlib
import io
import itertools
import select
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from PIL import Image
from typing_extensions import Self

LEVELS = [40, 90, 140, 190]
USER = "admin:s3cret"


def jpeg(level: int) -> bytes:
    """With a white thumbnail, whose end is not the picture's."""
    files = [io.BytesIO(), io.BytesIO()]
    for file, shade in zip(files, (level, 255), strict=True):
        Image.new("RGB", (64, 48), (shade,) * 3).save(file, "JPEG")
    picture, thumbnail = (file.getvalue() for file in files)
    return picture[:2] + b"\xff\xe1" + (len(thumbnail) + 2).to_bytes(2, "big") + thumbnail + picture[2:]


class Loopback(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, handler: type[socketserver.BaseRequestHandler]) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def finish_request(self, request: socket.socket, address: tuple[str, int]) -> None:  # type: ignore[override]
        with contextlib.suppress(OSError):  # Clients hang up as they please.
            super().finish_request(request, address)


class WebCamera(Loopback):
    """/stream and /snapshot go through LEVELS. /one sends a frame and stalls, and /short sends one and hangs up."""

    def __init__(self) -> None:
        super().__init__(Pages)
        self.snapshots = itertools.cycle(LEVELS)

    def address(self, path: str, user: str = USER) -> str:
        return f"http://{user}@127.0.0.1:{self.port}/{path}"


class Pages(BaseHTTPRequestHandler):
    server: WebCamera

    def log_message(self, *_: object) -> None:
        pass

    def begin(self, status: int, *headers: tuple[str, str]) -> None:
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()

    def do_GET(self) -> None:
        if self.headers["Authorization"] != f"Basic {base64.b64encode(USER.encode()).decode()}":
            self.begin(401, ("WWW-Authenticate", 'Basic realm="camera"'))
        elif self.path in ("/snapshot", "/cut"):
            self.begin(200, ("Content-Type", "image/jpeg"))
            self.wfile.write(jpeg(next(self.server.snapshots))[: -9 if self.path == "/cut" else None])
        elif self.path == "/login":
            self.begin(200, ("Content-Type", "text/html; charset=utf-8"))
        elif self.path == "/plain":
            self.begin(302, ("Location", self.server.address("snapshot")))
        elif self.path in ("/stream", "/one", "/short"):
            self.stream()
        else:
            self.begin(404)

    def stream(self) -> None:
        # As on many cameras, the boundary is not the one that is declared, and no part says its length.
        self.begin(200, ("Content-Type", "multipart/x-mixed-replace; boundary=--frame"))
        for level in itertools.cycle(LEVELS) if self.path == "/stream" else LEVELS[:1]:
            part = b"--frame\r\nContent-Type: image/jpeg\r\n\r\n" + jpeg(level)
            for start in range(0, len(part), 43):
                self.wfile.write(part[start : start + 43])
                time.sleep(0.001)
        if self.path == "/one":
            self.rfile.read()


def certificate(folder: Path, name: str, host: str = "127.0.0.1") -> Path:
    """It signs itself. Its key lies beside it."""
    path = folder / f"{name}.pem"
    command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN={name}"
    files = ["-out", str(path), "-keyout", str(path.with_suffix(".key"))]
    subprocess.run([*command.split(), "-addext", f"subjectAltName=IP:{host}", *files], capture_output=True, check=True)
    return path


class TlsFront(Loopback):
    def __init__(self, shown: Path, inner_port: int) -> None:
        super().__init__(Tunnel)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(shown, shown.with_suffix(".key"))
        self.inner_port = inner_port
        self.heard = b""
        self.turns_next_away = False

    def verify_request(self, *_: object) -> bool:
        is_welcome, self.turns_next_away = not self.turns_next_away, False
        return is_welcome


class Tunnel(socketserver.BaseRequestHandler):
    server: TlsFront

    def handle(self) -> None:
        with (
            self.server.context.wrap_socket(self.request, server_side=True) as outer,
            socket.create_connection(("127.0.0.1", self.server.inner_port)) as inner,
        ):
            while True:
                sender = select.select([outer, inner], [], [])[0][0]
                data = sender.recv(65536)
                if not data:
                    outer.unwrap()
                    return
                if sender is outer:
                    self.server.heard += data
                (inner if sender is outer else outer).sendall(data)
