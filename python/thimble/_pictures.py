"""From whatever a caller has to a picture that the engine can read in place."""

import os
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from thimble import _native
from thimble._arguments import Path, one_of, path_bytes, shown
from thimble._errors import Error
from thimble._video import Frame, Video


class HasArray(Protocol):
    def __array__(self) -> NDArray[Any]: ...


class HasArrayInterface(Protocol):
    @property
    def __array_interface__(self) -> Any: ...


Picture: TypeAlias = Path | bytes | bytearray | memoryview | HasArray | HasArrayInterface | Frame
Channels: TypeAlias = Literal["rgb", "bgr", "nv12", "i420", "yuyv"]


class Prepared(NamedTuple):
    source: bytes | NDArray[np.uint8] | _native.Frame
    pixel_format: _native.PixelFormat = _native.PixelFormat.rgb
    name: str | None = None


def prepare(picture: Picture, channels: Channels) -> Prepared:
    one_of("channels", channels, get_args(Channels))
    if isinstance(picture, np.ndarray):
        return from_array(picture, channels)
    if isinstance(picture, Frame):
        return Prepared(picture._decoded)
    if isinstance(picture, str | os.PathLike):
        return from_file(picture)
    if isinstance(picture, bytes | bytearray | memoryview):
        return from_array(np.asarray(memoryview(picture)), channels)
    if type(picture).__module__.startswith("PIL."):
        return from_pillow(picture)
    if hasattr(picture, "__array__") or hasattr(picture, "__array_interface__"):
        return from_array(np.asarray(picture), channels)
    raise TypeError(f"a picture is a path, encoded bytes, an array or a Frame, not {type(picture).__name__}")


def from_file(path: Path) -> Prepared:
    encoded = path_bytes(path)
    if not _native.is_camera(encoded) and not _native.needs_ffmpeg(encoded):
        return Prepared(encoded, name=shown(encoded))
    if not _native.is_camera(encoded):
        with Video(path, hwaccel="none") as video:
            frame = next(video)
        if frame._is_still:
            return Prepared(frame._decoded, name=shown(encoded))
    raise Error(f"{_native.without_secrets(encoded)} is a video; take its frames from thimble.Video")


def holds_many(path: Path) -> bool:
    """Whether it is a folder, a camera or a video."""
    encoded = path_bytes(path)
    if _native.is_camera(encoded) or os.path.isdir(encoded):
        return True
    if not _native.needs_ffmpeg(encoded):
        return False
    with Video(path, hwaccel="none") as video:
        return not next(video)._is_still


def from_pillow(image: Any) -> Prepared:
    # As in a PNG file, 16-bit samples lose their low byte. Pillow's conversion would clip them.
    if image.mode.startswith("I;16"):
        return from_array((np.asarray(image) >> 8).astype(np.uint8), "rgb")
    return from_array(np.asarray(image if image.mode in ("RGB", "RGBA", "L") else image.convert("RGB")), "rgb")


def from_array(array: NDArray[Any], layout: Channels) -> Prepared:
    if array.dtype != np.uint8:
        raise TypeError(f"a picture's samples must be uint8, from 0 to 255, not {array.dtype}")
    if layout not in ("rgb", "bgr"):
        return from_yuv(array, layout)
    is_bgr = layout == "bgr"
    if array.ndim == 1:
        return Prepared(np.ascontiguousarray(array))
    pixels = array[:, :, np.newaxis] if array.ndim == 2 else array
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or pixels.size == 0:
        raise ValueError(f"a picture is rows by columns, with 1, 3 or 4 channels last, not of shape {array.shape}")
    _, width, channels = pixels.shape
    # The usual way to turn OpenCV's pictures to RGB is picture[..., ::-1].
    if channels == 3 and pixels.strides[2] == -1:
        pixels, is_bgr = pixels[:, :, ::-1], not is_bgr
    rows_are_whole = pixels[0].flags.c_contiguous and abs(pixels.strides[0]) >= width * channels
    name = "grey" if channels == 1 else ("bgr" if is_bgr else "rgb") + ("a" if channels == 4 else "")
    return Prepared(pixels if rows_are_whole else np.ascontiguousarray(pixels), _native.PixelFormat[name])


def from_yuv(array: NDArray[Any], layout: str) -> Prepared:
    """The shapes are those that OpenCV's cvtColor() takes."""
    if layout == "yuyv":
        if array.ndim != 3 or array.shape[2] != 2 or array.size == 0:
            raise ValueError(f"a yuyv picture is rows by columns by 2, not of shape {array.shape}")
    elif array.ndim != 2 or array.shape[0] % 3 != 0 or array.size == 0:
        raise ValueError(f"an {layout} picture is 1.5 times its rows by its columns, not of shape {array.shape}")
    return Prepared(np.ascontiguousarray(array), _native.PixelFormat[layout])
