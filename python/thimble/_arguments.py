"""Checks of what callers pass. A wrong type raises TypeError, and a value out of range ValueError."""

import numbers
import operator
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Literal, SupportsIndex, TypeAlias

from thimble import _native
from thimble._errors import Error

Path: TypeAlias = str | os.PathLike[str]
ModelSource: TypeAlias = Path | bytes
Size: TypeAlias = int | str
Precision: TypeAlias = Literal["full", "half"]
Device: TypeAlias = Literal["cpu", "cuda", "auto"]

MOST_THREADS = 256
MOST_INT = 2**31 - 1


def path_bytes(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError("the path has a null byte; give a file's content as bytes")
    return encoded


def shown(path: bytes) -> str:
    """As valid text, whatever the file's name."""
    return path.decode(errors="backslashreplace")


def whole_number(name: str, value: SupportsIndex, least: int, most: int = MOST_INT) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return int(real_number(name, operator.index(value), least, most))


def real_number(name: str, value: float, least: float, most: float) -> float:
    if not isinstance(value, float | numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not least <= value <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {value}")
    return value if isinstance(value, int) else float(value)


def one_of(name: str, value: str, choices: Sequence[str]) -> str:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def budget_bytes(budget: Size | None) -> int:
    """0 for none."""
    if budget is None:
        return 0
    if isinstance(budget, str):
        try:
            budget = _native.parse_size(budget.encode(errors="replace"))
        except Error as error:
            raise ValueError(f"budget: {error}") from None
    return whole_number("budget", budget, 1, sys.maxsize)


def thread_count(threads: int | None) -> int:
    """0 for the default."""
    return 0 if threads is None else whole_number("threads", threads, 1, MOST_THREADS)


def native_precision(precision: Precision) -> _native.Precision:
    return _native.Precision[one_of("precision", precision, ("full", "half"))]


def native_device(device: Device) -> _native.Device:
    return _native.Device[one_of("device", device, ("cpu", "cuda", "auto"))]


def native_settings(options: Mapping[str, Any]) -> _native.Settings:
    """From an object's `budget`, `threads`, `precision` and `device`."""
    return _native.Settings.make(
        budget_bytes(options["budget"]),
        thread_count(options["threads"]),
        native_precision(options["precision"]),
        native_device(options["device"]),
    )
