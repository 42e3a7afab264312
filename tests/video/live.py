"""The two processes of a camera test. Each is a context manager that ends its own."""

import json
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from typing_extensions import Self

# Only a failing test waits this long.
PATIENCE_SECONDS = 90


class Process:
    def __init__(self, command: list[str], errors: int | None = None) -> None:
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True, bufsize=1
        )
        assert self.process.stdin and self.process.stdout
        self.input = self.process.stdin
        self.output = self.process.stdout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self.input.close()


class Server(Process):
    def __init__(self, *options: object) -> None:
        super().__init__(
            ["/usr/bin/python3", "-B", str(Path(__file__).with_name("rtsp_server.py")), *map(str, options)]
        )
        with self.output:
            self.port = int(self.output.readline())
        self.address = f"rtsp://127.0.0.1:{self.port}/live"

    def tell(self, command: str) -> None:
        print(command, file=self.input, flush=True)


class Watcher(Process):
    """thimble. Each line that it prints gains "read_at", the time when it came."""

    def __init__(self, command: list[str]) -> None:
        super().__init__(command, subprocess.PIPE)
        self.lines: queue.Queue[Any] = queue.Queue()
        self.log = ""
        self.readers = [threading.Thread(target=read, daemon=True) for read in (self.read_lines, self.read_log)]
        for reader in self.readers:
            reader.start()

    def read_lines(self) -> None:
        with self.output:
            for text in self.output:
                self.lines.put(json.loads(text) | {"read_at": time.time()})

    def read_log(self) -> None:
        assert self.process.stderr
        with self.process.stderr:
            for text in self.process.stderr:
                self.log += text

    def wait_until(self, holds: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            assert time.monotonic() < deadline, f"it did not happen; the log says:\n{self.log}"
            time.sleep(0.02)

    def next_line(self, suits: Callable[[Any], bool] = lambda _: True) -> Any:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                line = self.lines.get(timeout=1)
            except queue.Empty:
                assert self.process.poll() is None, f"it has ended; the log says:\n{self.log}"
                continue
            if suits(line):
                return line
        raise AssertionError(f"no such line came; the log says:\n{self.log}")

    def end(self, by: signal.Signals | None = None) -> int:
        if by:
            self.process.send_signal(by)
        status = self.process.wait(PATIENCE_SECONDS)
        for reader in self.readers:
            reader.join()
        return status
