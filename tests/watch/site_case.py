"""A folder with a configuration, the service, and the servers that it talks to, all on loopback."""

import contextlib
import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import unittest
import urllib.error
import urllib.request
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

from live import PATIENCE_SECONDS, Process, Watcher
from mock_camera import SLICES, Frame, kind_of
from yard import LISTED

ROOT = Path(__file__).resolve().parents[2]
THIMBLE = os.environ.get("THIMBLE_PROGRAM", str(ROOT / "build/thimble"))
KEY = "a-long-key"
ODD_NAME = '=1+1 <img id=injected src=x> "é"'
RECEIVER = """
import http.server, json, sys, time
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with open(sys.argv[2], "a") as log:
            print(json.dumps(event | {"got_at": time.time(), "token": self.headers["X-Token"]}), file=log)
        self.send_response(204)
        self.end_headers()
server = http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
server.serve_forever()
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_until(holds: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := holds()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.05)
    return result


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def seconds_of(event: Any) -> float:
    return datetime.strptime(event["time"], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()


def lines_of(path: Path) -> list[Any]:
    text = path.read_text() if path.exists() else ""
    return [json.loads(line) for line in text[: text.rfind("\n") + 1].splitlines()]


def units_of(h264: Path) -> list[Frame]:
    """For a MockCamera."""
    found: list[Frame] = [[]]
    for unit in re.split(b"\0{2,}\1", h264.read_bytes())[1:]:
        found[-1].append(unit)
        if kind_of(unit) in SLICES:
            found.append([])
    return found[:-1]


class Service(Watcher):
    def get(self, path: str, key: str = KEY) -> tuple[int, bytes]:
        self.wait_until(lambda: "the page is at" in self.log)
        self.url = re.findall(r"the page is at (\S+)", self.log)[-1]
        request = urllib.request.Request(f"{self.url}/{path}", headers={"Authorization": f"Bearer {key}"})
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
                return reply.status, reply.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def metric(self, name: str) -> float:
        values = re.findall(rf"^thimble_{re.escape(name)}\S* (\S+)$", self.get("metrics")[1].decode(), re.MULTILINE)
        return sum(map(float, values))

    def next_event(self, kind: str, after: float = 0, **fields: Any) -> Any:
        return self.next_line(lambda e: e["event"] == kind and seconds_of(e) > after and e | fields == e)


class SiteCase(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.config = self.folder / "watch.yaml"
        name = ODD_NAME.replace('"', '""')
        (self.folder / "allowed.csv").write_text(f'plate,name\r\n{LISTED},"{name}"\r\n', encoding="utf-8-sig")

    def configure(self, **settings: Any) -> None:
        """JSON is YAML too."""
        self.config.write_text(
            json.dumps({"threads": 1, "allow_list": "allowed.csv"} | settings, default=str, indent=1)
        )

    def command(self, *words: Any) -> Any:
        return subprocess.run([THIMBLE, "watch", self.config, *words], capture_output=True, text=True, check=False)

    def start(self) -> Service:
        return self.enterContext(Service(["env", "no_proxy=*", THIMBLE, "watch", str(self.config)]))

    def listen(self, command: list[str], port: int) -> Process:
        server = self.enterContext(Process(command, subprocess.DEVNULL))
        self.addCleanup(server.output.close)
        wait_until(lambda: is_listening(port))
        return server

    def broker(self, port: int, settings: str = "allow_anonymous true") -> Process:
        # As root it would become a user who cannot read this folder.
        (self.folder / "mosquitto.conf").write_text(f"user root\nlistener {port} 127.0.0.1\n{settings}\n")
        return self.listen(["/usr/sbin/mosquitto", "-c", str(self.folder / "mosquitto.conf")], port)

    def subscriber(self, port: int, *options: Any) -> Watcher:
        words = ["-h", "127.0.0.1", "-p", port, "-t", "#", "-q", 1, "-F", "%j", *options]
        return self.enterContext(Watcher(["mosquitto_sub", *map(str, words)]))

    def receiver(self, port: int) -> Process:
        return self.listen([sys.executable, "-c", RECEIVER, str(port), str(self.folder / "hooks.jsonl")], port)

    def stored(self, path: Path | None = None) -> list[Any]:
        with contextlib.closing(sqlite3.connect(path or self.folder / "events.db", timeout=30)) as database:
            self.assertEqual(database.execute("PRAGMA integrity_check").fetchall(), [("ok",)])
            if not database.execute("SELECT * FROM sqlite_master").fetchall():
                return []
            return [json.loads(text) for (text,) in database.execute("SELECT json FROM events ORDER BY number")]
