"""Memory, descriptors and lag on a camera: `soak.py reconnections [COUNT]` or `soak.py steady [SECONDS]`."""

import re
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from colorimeter import detect_command, shown_number
from live import Server, Watcher

MOST_GROWTH_KIBIBYTES = 512
MOST_LAG_SECONDS = 1
WARM_UP_SHARE = 0.1


class Record:
    def __init__(self, watcher: Watcher) -> None:
        self.process = Path(f"/proc/{watcher.process.pid}")
        self.resident: list[int] = []
        self.descriptors: list[int] = []
        self.lags: list[float] = []

    def add(self, line: Any) -> None:
        """Lag runs from the drawing of a frame in the server to the reading of its line here."""
        self.lags.append((int(line["read_at"] * 100) - shown_number(line)) % 65536 / 100)
        self.resident.append(int(re.findall(r"VmRSS:\s*(\d+)", (self.process / "status").read_text())[0]))
        self.descriptors.append(len(list((self.process / "fd").iterdir())))

    def judge(self) -> bool:
        part = int(len(self.lags) * WARM_UP_SHARE)
        early, late = slice(part, 2 * part), slice(-part, None)
        resident = max(self.resident[early]), max(self.resident[late])
        descriptors = max(self.descriptors[early]), max(self.descriptors[late])
        print(f"{len(self.lags)} frames; early and late, RSS {resident} KiB and descriptors {descriptors}")
        print(f"lag: median {statistics.median(self.lags):.2f} s, longest {max(self.lags):.2f} s")
        is_flat = resident[1] - resident[0] <= MOST_GROWTH_KIBIBYTES and descriptors[1] <= descriptors[0]
        return is_flat and max(self.lags) < MOST_LAG_SECONDS


def reconnect(server: Server, watcher: Watcher, record: Record, count: int) -> None:
    watcher.next_line()
    for _ in range(count):
        connections = watcher.log.count(": connected")
        server.tell("hang-up")
        while watcher.log.count(": connected") == connections:
            watcher.next_line()
        now = time.time()
        while (line := watcher.next_line())["read_at"] < now:
            pass
        record.add(line)


def hold_steady(watcher: Watcher, record: Record, seconds: int) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        record.add(watcher.next_line())


def main(kind: str, amount: str = "") -> int:
    with (
        tempfile.TemporaryDirectory() as folder,
        Server("--size", 320, 240) as server,
        Watcher([*detect_command(Path(folder)), "--retries", "100", server.address]) as watcher,
    ):
        record = Record(watcher)
        if kind == "reconnections":
            reconnect(server, watcher, record, int(amount or 100))
        else:
            hold_steady(watcher, record, int(amount or 600))
        status = watcher.end(signal.SIGTERM)
        print(f"{watcher.log.count(': connected')} reconnections; exit status {status}")
        return 0 if record.judge() and status == 0 else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
