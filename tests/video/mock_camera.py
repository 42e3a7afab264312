"""A camera on loopback that costs almost no processor time, and can misbehave. It sends H.264 over TCP."""

import contextlib
import functools
import itertools
import re
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Iterator
from typing import Literal

from typing_extensions import Self

Frame = list[bytes]
Fault = Literal["endless frame", "wrong transport"]

SLICES = (1, 5)
PARAMETER_SETS = (7, 8)
FRAGMENT = 28
PAYLOAD_BYTES = 1400
DESCRIPTION = "v=0\r\ns=mock\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"


def kind_of(unit: bytes) -> int:
    return unit[0] & 31


@functools.cache
def footage(size: str, options: str = "-preset ultrafast", frames: int = 5) -> list[Frame]:
    """The NAL units of a key frame and of those that follow it."""
    source = f"-f lavfi -i testsrc2=s={size}:r=10 -frames:v {frames}"
    command = f"ffmpeg -v error -nostdin {source} -c:v libx264 -threads 1 -tune zerolatency {options} -f h264 -"
    found: list[Frame] = [[]]
    for unit in re.split(b"\0{2,}\1", subprocess.check_output(command.split()))[1:]:
        found[-1].append(unit)
        if kind_of(unit) in SLICES:
            found.append([])
    return found[:-1]


def payloads(unit: bytes) -> Iterator[bytes]:
    """As in RFC 6184: whole, or in fragments that say which is the first and which the last."""
    if len(unit) <= PAYLOAD_BYTES:
        yield unit
        return
    for start in range(1, len(unit), PAYLOAD_BYTES):
        place = (start == 1) << 7 | (start + PAYLOAD_BYTES >= len(unit)) << 6
        yield bytes([unit[0] & 0xE0 | FRAGMENT, place | kind_of(unit)]) + unit[start : start + PAYLOAD_BYTES]


class MockCamera:
    """It loops `frames`. Those and `fault` may be replaced while it runs."""

    def __init__(self, frames: list[Frame], fault: Fault | None = None, frames_per_second: int = 10) -> None:
        self.frames = frames
        self.fault = fault
        self.frames_per_second = frames_per_second
        self.connections = 0
        self.play_began = 0.0  # In Unix seconds.
        self.is_on = True
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"rtsp://127.0.0.1:{self.listener.getsockname()[1]}/live"
        threading.Thread(target=self.accept, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.is_on = False
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                viewer = self.listener.accept()[0]
                self.connections += 1
                threading.Thread(target=self.serve, args=[viewer], daemon=True).start()

    def serve(self, viewer: socket.socket) -> None:
        with contextlib.suppress(OSError), viewer, viewer.makefile("r", newline="") as requests:
            while request := "".join(itertools.takewhile(str.strip, requests)):
                number = re.findall(r"CSeq: (\d+)", request)[0]
                viewer.sendall(f"RTSP/1.0 200 OK\r\nCSeq: {number}\r\n{self.answer(request.split()[0])}".encode())
                if request.startswith("PLAY"):
                    self.play(viewer)
                    return

    def answer(self, method: str) -> str:
        if method == "DESCRIBE":
            return f"Content-Length: {len(DESCRIPTION)}\r\n\r\n{DESCRIPTION}"
        if method != "SETUP":
            return "\r\n"
        way = "RTP/AVP;server_port=2-3" if self.fault == "wrong transport" else "RTP/AVP/TCP;interleaved=0-1"
        return f"Session: 1\r\nTransport: {way}\r\n\r\n"

    def play(self, viewer: socket.socket) -> None:
        numbers = itertools.count()
        start, self.play_began = time.monotonic(), time.time()
        for tick, parts in enumerate(self.frame_payloads()):
            packets = []
            for index, part in enumerate(parts):
                ends_frame = index == len(parts) - 1 and self.fault is None
                timestamp = tick * 90000 // self.frames_per_second
                header = (b"$\0", 12 + len(part), 0x80, ends_frame << 7 | 96, next(numbers) % 65536, timestamp, 1)
                packets += [struct.pack(">2sHBBHII", *header), part]
            viewer.sendall(b"".join(packets))
            time.sleep(max(0, start + (tick + 1) / self.frames_per_second - time.monotonic()))

    def frame_payloads(self) -> Iterator[list[bytes]]:
        while self.is_on:
            if self.fault == "endless frame":
                yield [bytes([FRAGMENT, 1]) + b"\xaa" * PAYLOAD_BYTES] * 1500
                continue
            for frame in self.frames:
                yield [part for unit in frame for part in payloads(unit)]
