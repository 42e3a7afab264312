"""What a model's file does not say, or says wrongly."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from thimble import _native
from thimble._arguments import Path, path_bytes, whole_number
from thimble._loading import absolute

Labels: TypeAlias = Path | Iterable[str]
InputSize: TypeAlias = tuple[int, int] | int


@dataclass(frozen=True, kw_only=True)
class Preprocessing:
    """How a picture becomes the network's input, as the command's options of these names say it.

    Whatever is unset follows from the model, and each field overrides the preset.
    """

    preset: Literal["yolo", "yolox", "imagenet", "caffe", "inception"] | None = None
    fit: Literal["letterbox", "top-left", "stretch", "crop"] | None = None
    channels: Literal["rgb", "bgr"] | None = None
    """The network's order, not the picture's."""
    mean: Sequence[float] | None = None
    """Three values. Give it and `deviation` both for samples of 0 to 255, or both for samples of 0 to 1."""
    deviation: Sequence[float] | None = None
    crop_fraction: float | None = None


def checked_labels(labels: Labels | None) -> str | list[str] | None:
    """The absolute path of a file, or a list of names."""
    if labels is None:
        return None
    if isinstance(labels, str | os.PathLike):
        return absolute(labels)
    if isinstance(labels, Mapping):
        raise TypeError("labels are a path, or the names in order, not a mapping")
    names = list(labels)
    if not all(isinstance(name, str) for name in names):
        raise TypeError("labels are a path, or the names in order")
    if not names:
        raise ValueError("labels is empty; leave it out for the model's own")
    return names


def checked_input_size(input_size: InputSize | None) -> tuple[int, int] | None:
    if input_size is None:
        return None
    sides = tuple(input_size) if isinstance(input_size, Iterable) else (input_size, input_size)
    if len(sides) != 2:
        raise ValueError(f"input_size is one side, or the height and width, not {input_size!r}")
    return whole_number("input_size", sides[0], 1), whole_number("input_size", sides[1], 1)


def for_channels(name: str, values: Sequence[float] | None) -> list[float] | None:
    if values is not None and len(values) != 3:
        raise ValueError(f"{name} has a value for each of three channels, not {values!r}")
    return None if values is None else [float(value) for value in values]


def native_options(options: Mapping[str, Any]) -> _native.ModelOptions:
    """From an object's `labels`, `input_size` and `preprocessing`."""
    labels, wanted = options["labels"], options["preprocessing"] or Preprocessing()
    if not isinstance(wanted, Preprocessing):
        raise TypeError(f"preprocessing is a thimble.Preprocessing, not {wanted!r}")
    return _native.ModelOptions.make(
        [name.encode() for name in labels] if isinstance(labels, list) else [],
        path_bytes(labels) if isinstance(labels, str) else b"",
        options["input_size"],
        (wanted.preset or "").encode(),
        (wanted.fit or "").encode(),
        (wanted.channels or "").encode(),
        for_channels("mean", wanted.mean),
        for_channels("deviation", wanted.deviation),
        wanted.crop_fraction,
    )
