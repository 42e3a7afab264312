# The module that src/python builds. Paths are bytes, and 0 means no budget or the default number of threads.
import enum
from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

Source: TypeAlias = bytes | NDArray[np.uint8] | Frame
Floats: TypeAlias = NDArray[np.float32]
Tensor: TypeAlias = tuple[int, list[int], NDArray[np.uint8]]
PlateFacts: TypeAlias = tuple[str, float, float, tuple[float, float, float, float]]
Found: TypeAlias = tuple[Floats, Floats, NDArray[np.int32], int, int, Floats, NDArray[np.uint32], NDArray[np.int64]]
VehicleFacts: TypeAlias = tuple[PlateFacts, int, float, float, int]

version: str

def built_in_plate_detector() -> bytes: ...
def built_in_plate_reader() -> bytes: ...
def default_model() -> tuple[bytes, str]: ...
def has_video_extension(path: bytes, /) -> bool: ...
def is_camera(source: bytes, /) -> bool: ...
def list_sources(source: bytes, /) -> list[bytes]: ...
def needs_ffmpeg(path: bytes, /) -> bool: ...
def pack(model: bytes, output: bytes, precision: Precision, /) -> None: ...
def parse_size(size: bytes, /) -> int: ...
def quantize(
    model: bytes,
    sources: list[bytes],
    output: bytes,
    weight_bits: int,
    max_pictures: int,
    min_agreement: float | None,
    threads: int,
    head: bytes,
    options: ModelOptions,
    /,
) -> tuple[float, str, int, int, int, list[str], float, int, list[str]]: ...
def validate(
    network: Network,
    other: Network | None,
    settings: Settings,
    options: DetectOptions,
    sources: list[bytes],
    images: bytes,
    /,
) -> tuple[
    float, float, int, int, list[tuple[int, str, int, float, float]], list[str], tuple[str, float, float] | None
]: ...
def without_secrets(source: bytes, /) -> str: ...

class Precision(enum.Enum):
    full = 0
    half = 1

class Device(enum.Enum):
    cpu = 0
    cuda = 1
    auto = 2

@final
class Settings:
    @staticmethod
    def make(budget: int, threads: int, precision: Precision, device: Device, /) -> Settings: ...

@final
class Network:
    @staticmethod
    def load(path: bytes, /) -> Network: ...
    @staticmethod
    def load_content(content: bytes, /) -> Network: ...
    def inputs(self) -> list[tuple[str, int, list[int]]]: ...
    def output_names(self) -> list[str]: ...
    def metadata(self) -> dict[str, str]: ...

@final
class Tensors:
    def __init__(self, network: Network, settings: Settings, /) -> None: ...
    def run(self, inputs: list[Tensor], /) -> list[Tensor]: ...

class PixelFormat(enum.Enum):
    rgb = 0
    bgr = 1
    grey = 2
    rgba = 3
    bgra = 4
    nv12 = 5
    i420 = 6
    yuyv = 7

@final
class ModelOptions:
    @staticmethod
    def make(
        labels: list[bytes],
        labels_path: bytes,
        input_size: tuple[int, int] | None,
        preset: bytes,
        fit: bytes,
        channels: bytes,
        mean: list[float] | None,
        deviation: list[float] | None,
        crop_fraction: float | None,
        /,
    ) -> ModelOptions: ...

@final
class DetectOptions:
    @staticmethod
    def make(
        about_model: ModelOptions,
        confidence: float,
        iou: float,
        max_detections: int,
        classes: list[int],
        class_names: list[bytes],
        head: bytes,
        multi_label: bool,
        agnostic_nms: bool,
        tile: int,
        /,
    ) -> DetectOptions: ...

class Shapes(enum.Enum):
    none = 0
    masks = 1
    keypoints = 2
    corners = 3

@final
class Detect:
    def __init__(self, network: Network, settings: Settings, options: DetectOptions, /) -> None: ...
    def labels(self) -> list[str]: ...
    def warnings(self) -> list[str]: ...
    def shapes(self) -> tuple[Shapes, int]: ...
    def find(self, source: Source, pixel_format: PixelFormat, confidence: float, iou: float, /) -> Found: ...
    def most_in_batch(self) -> int: ...
    def find_batch(
        self, sources: list[tuple[Source, PixelFormat]], confidence: float, iou: float, /
    ) -> list[Found]: ...

@final
class Tracker:
    def __init__(self, strong_score: float, lost_seconds: float, most_tracks: int, /) -> None: ...
    def update(
        self, boxes: Floats, scores: Floats, classes: NDArray[np.int32], seconds: float, /
    ) -> NDArray[np.int64]: ...
    def is_missing_any(self) -> bool: ...

@final
class Drawing:
    def __init__(
        self,
        width: int,
        height: int,
        boxes: Floats,
        scores: Floats,
        classes: NDArray[np.int32],
        labels: list[bytes],
        tracks: list[int],
        key_points: Floats,
        corners: Floats,
        masks: list[list[int]],
        /,
    ) -> None: ...
    def plot(self, source: Source, pixel_format: PixelFormat, /) -> NDArray[np.uint8]: ...
    def save(self, source: Source, pixel_format: PixelFormat, path: bytes, as_png: bool, /) -> None: ...

@final
class Dense:
    def __init__(
        self, network: Network, settings: Settings, about: ModelOptions, output: bytes, kind: bytes, /
    ) -> None: ...
    def warnings(self) -> list[str]: ...
    def map(self, source: Source, pixel_format: PixelFormat, /) -> tuple[Floats, int, int]: ...
    def save(self, source: Source, pixel_format: PixelFormat, path: bytes, /) -> None: ...

@final
class Classify:
    def __init__(self, network: Network, settings: Settings, about: ModelOptions, top_k: int, /) -> None: ...
    def labels(self) -> list[str]: ...
    def warnings(self) -> list[str]: ...
    def classify(
        self, source: Source, pixel_format: PixelFormat, /
    ) -> tuple[NDArray[np.float32], NDArray[np.int32]]: ...

@final
class Plates:
    def __init__(
        self,
        detector: Network,
        reader: Network,
        settings: Settings,
        confidence: float,
        alphabet: bytes,
        pattern: bytes,
        /,
    ) -> None: ...
    def warnings(self) -> list[str]: ...
    def read(self, source: Source, pixel_format: PixelFormat, /) -> list[PlateFacts]: ...

@final
class VehicleWatch:
    def __init__(
        self, is_live: bool, early: bool | None, text_confidence: float, gap: float, repeat: float, /
    ) -> None: ...
    def add_frame(self, plates: Plates, frame: Frame, /) -> list[VehicleFacts]: ...
    def is_unsettled(self) -> bool: ...
    def finish(self) -> list[VehicleFacts]: ...

@final
class Frame:
    def facts(self) -> tuple[int, float, int, int, int, float, bool, float]: ...
    def rgb(self) -> NDArray[np.uint8]: ...

@final
class Feed:
    def __init__(
        self,
        address: bytes,
        budget: int,
        stride: int,
        timeout: float,
        retries: int | None,
        transport: bytes,
        hardware: bytes,
        color_matrix: bytes,
        color_range: bytes,
        ca_file: bytes,
        poll: float,
        gates: bool,
        sensitivity: float,
        heartbeat: float,
        hold: float,
        decoder: bytes,
        /,
    ) -> None: ...
    def is_urgent(self) -> bool: ...
    def facts(self) -> tuple[float, int]: ...
    def next(self, is_unsettled: bool, /) -> tuple[Frame | None, str, bool]: ...
    def close(self) -> None: ...

@final
class MemoryScope:
    def read(self) -> tuple[int, int, int, int, int, int, int, list[str], int]: ...
    def end(self) -> None: ...
