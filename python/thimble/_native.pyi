# The module that src/python builds. Paths are bytes, and 0 means no budget or the default number of threads.
from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

Source: TypeAlias = bytes | NDArray[np.uint8] | Frame
Tensor: TypeAlias = tuple[int, list[int], NDArray[np.uint8]]
PlateFacts: TypeAlias = tuple[str, float, float, tuple[float, float, float, float]]
VehicleFacts: TypeAlias = tuple[PlateFacts, int, float, float, int]

version: str

def built_in_plate_detector() -> bytes: ...
def built_in_plate_reader() -> bytes: ...
def has_ffmpeg_extension(path: bytes, /) -> bool: ...
def is_camera(source: bytes, /) -> bool: ...
def list_sources(source: bytes, /) -> list[bytes]: ...
def needs_ffmpeg(path: bytes, /) -> bool: ...
def pack(model: bytes, output: bytes, /) -> None: ...
def parse_size(size: bytes, /) -> int: ...
def without_secrets(source: bytes, /) -> str: ...

@final
class Network:
    @staticmethod
    def load(path: bytes, /) -> Network: ...
    def inputs(self) -> list[tuple[str, int, list[int]]]: ...
    def output_names(self) -> list[str]: ...
    def metadata(self) -> dict[str, str]: ...

@final
class Runner:
    def __init__(self, network: Network, budget: int, threads: int, /) -> None: ...
    def run(self, inputs: list[Tensor], /) -> list[Tensor]: ...

@final
class Finder:
    def __init__(
        self,
        network: Network,
        budget: int,
        threads: int,
        confidence: float,
        iou: float,
        max_detections: int,
        classes: list[int],
        input_size: tuple[int, int] | None,
        head: bytes,
        /,
    ) -> None: ...
    def prepare(self) -> None: ...
    def labels(self) -> list[str]: ...
    def find(
        self, source: Source, is_bgr: bool, /
    ) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.int32], int, int]: ...

@final
class Reader:
    def __init__(
        self,
        detector: Network,
        reader: Network,
        budget: int,
        threads: int,
        confidence: float,
        alphabet: bytes,
        pattern: bytes,
        /,
    ) -> None: ...
    def read(self, source: Source, is_bgr: bool, /) -> list[PlateFacts]: ...

@final
class Tracker:
    def __init__(self, early: bool, text_confidence: float, gap: float, repeat: float, /) -> None: ...
    def update(self, reader: Reader, frame: Frame, /) -> list[VehicleFacts]: ...
    def finish(self) -> list[VehicleFacts]: ...

@final
class Frame:
    def facts(self) -> tuple[int, float, int, int, int, bool]: ...
    def rgb(self) -> NDArray[np.uint8]: ...

@final
class Stream:
    def __init__(
        self,
        address: bytes,
        is_live: bool,
        budget: int,
        stride: int,
        timeout: float,
        retries: int | None,
        transport: bytes,
        hardware: bytes,
        /,
    ) -> None: ...
    def next(self) -> tuple[Frame | None, str, bool]: ...
    def close(self) -> None: ...

@final
class MemoryScope:
    def read(self) -> tuple[int, int, int, int, int, int, int, list[str], int]: ...
    def end(self) -> None: ...
