import logging
import os
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from thimble import _native
from thimble._arguments import Path, Size, budget_bytes, one_of, path_bytes, real_number, shown, whole_number
from thimble._errors import Error, naming

log = logging.getLogger("thimble")

DECODING_DEVICES = ("auto", "none", "cuda", "vaapi", "drm", "v4l2m2m", "jetson")
COLOR_MATRICES = ("auto", "bt601", "bt709", "bt2020", "smpte240", "fcc")


class Frame:
    """A frame from a Video, as its decoder left it. A Detector or PlateReader reads it with no RGB copy.

    `numpy.asarray(frame)` makes that copy: rows by columns by RGB, upright.
    """

    number: int
    """From 0. Frames that were skipped or dropped count."""
    time: float
    """Seconds since a file's first frame; for a camera, the Unix time at which it was decoded."""
    width: int
    height: int
    dropped: int
    """How many of a camera's frames so far were replaced by newer ones before they were taken."""
    pixel_aspect: float
    """The width of a pixel over its height. Networks see the true proportions; sizes and results stay as stored."""

    def __init__(self, _decoded: _native.Frame, /) -> None:
        self._decoded = _decoded
        facts = _decoded.facts()
        self.number, self.time, self.width, self.height, self.dropped, self.pixel_aspect = facts[:6]
        self._is_still, self._still_seconds = facts[6:]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a frame becomes an array only by a copy")
        return np.asarray(self._decoded.rgb().reshape(self.height, self.width, 3), dtype)

    def __repr__(self) -> str:
        return f"<Frame {self.number} at {self.time:.3f} s, {self.width}x{self.height}>"


class Loss:
    """Stands among a camera's frames where it was lost."""


class Video:
    """An iterator over the frames of a video file, a pipe or a camera. It needs the FFmpeg plug-in.

    A file or a pipe gives every `stride`-th frame. A camera gives its newest, and reconnects by itself, for ever once
    it has worked, or `retries` times in a row. `budget` bounds the decoder and the frames that are still held.
    `color_matrix`, such as "bt709", and `color_range` stand in place of the stream's tags. An rtsps or https camera
    must have a certificate that is in `ca_file`, or signed by one there. A snapshot address is asked every `poll`
    seconds. `decoder` names FFmpeg's decoders to use and no others, as in ["h264_nvmpi", "hevc_nvmpi"].

    With `motion`, a frame is given only when the scene changes, for `motion_hold` seconds after that, and every
    `motion_heartbeat` seconds. Detector.track() and PlateReader.vehicles() also get all that they need to lose nothing.
    """

    rate: float | None
    """Frames a second, as a file states it. None if it does not, and for a camera."""
    length: int | None
    """Likewise its number of frames, before any stride."""

    def __init__(
        self,
        source: Path,
        *,
        stride: int = 1,
        budget: Size | None = None,
        timeout: float = 5,
        retries: int | None = None,
        transport: Literal["tcp", "udp"] | None = None,
        hwaccel: str = "auto",
        color_matrix: str = "auto",
        color_range: Literal["auto", "limited", "full"] = "auto",
        ca_file: Path | None = None,
        poll: float = 0.5,
        motion: bool = False,
        motion_sensitivity: float = 0.5,
        motion_heartbeat: float = 2,
        motion_hold: float = 0.5,
        decoder: str | Sequence[str] = (),
    ) -> None:
        address = path_bytes(source)
        self._name = _native.without_secrets(address) if b"://" in address else shown(address)
        self._process = os.getpid()
        with naming(self._name):
            self._feed = _native.Feed(
                address,
                budget_bytes(budget),
                whole_number("stride", stride, 1),
                real_number("timeout", timeout, 0.1, 3600),
                None if retries is None else whole_number("retries", retries, 0),
                b"" if transport is None else one_of("transport", transport, ("tcp", "udp")).encode(),
                one_of("hwaccel", hwaccel, DECODING_DEVICES).encode(),
                one_of("color_matrix", color_matrix, COLOR_MATRICES).encode(),
                one_of("color_range", color_range, ("auto", "limited", "full")).encode(),
                b"" if ca_file is None else path_bytes(ca_file),
                real_number("poll", poll, 0.01, 3600),
                bool(motion),
                real_number("motion_sensitivity", motion_sensitivity, 0, 1),
                real_number("motion_heartbeat", motion_heartbeat, 0, 3600),
                real_number("motion_hold", motion_hold, 0, 3600),
                (decoder if isinstance(decoder, str) else ",".join(decoder)).encode(),
            )
        self._is_urgent = self._feed.is_urgent()
        self._is_unsettled = False  # Set by whatever follows objects through its frames.
        rate, length = self._feed.facts()
        self.rate, self.length = rate or None, length or None

    def __iter__(self) -> "Video":
        return self

    def __next__(self) -> Frame:
        for event in self._frames_and_losses():
            if isinstance(event, Frame):
                return event
        raise StopIteration

    def close(self) -> None:
        """Ends the iteration, from any thread. Frames that are held stay valid."""
        if os.getpid() == self._process:
            self._feed.close()

    def __enter__(self) -> "Video":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Video({self._name!r})"

    def _frames_and_losses(self) -> Iterator[Frame | Loss]:
        if os.getpid() != self._process:
            raise Error(f"{self._name} was opened before a fork; open it in the process that reads it")
        while True:
            try:
                with naming(self._name):
                    decoded, warning, is_over = self._feed.next(self._is_unsettled)
            except Error:
                self.close()
                raise
            if warning:
                log.warning("%s", warning)
            if is_over:
                self.close()
                return
            if decoded is not None:
                yield Frame(decoded)
                del decoded  # It would be charged beside the next.
            elif warning:
                yield Loss()
