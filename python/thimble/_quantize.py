import os
from collections.abc import Iterable
from dataclasses import dataclass

from thimble import _native
from thimble._arguments import Path, path_bytes, real_number, thread_count, whole_number
from thimble._errors import warn_of
from thimble._model_options import InputSize, Preprocessing, checked_input_size, native_options

MOST_PICTURES = 10_000


@dataclass(frozen=True)
class Quantization:
    """What quantize() wrote."""

    agreement: float
    """With the original, from 0 to 1, on the pictures that were kept aside."""
    measure: str
    """Either "map50_95", with the original's boxes above 0.25 as the labels, or "cosine", of the outputs."""
    calibration_pictures: int
    check_pictures: int
    """Those kept aside."""
    integer_layers: int
    float_layers: tuple[str, ...]
    """The names of those that hurt, the worst for its cost first."""
    integer_share: float
    """Of the multiplications in both kinds of layer."""
    file_bytes: int


def quantize(
    model: Path,
    pictures: Path | Iterable[Path],
    output: Path,
    *,
    weight_bits: int = 8,
    min_agreement: float | None = None,
    max_pictures: int = 100,
    threads: int | None = None,
    input_size: InputSize | None = None,
    head: str | None = None,
    preprocessing: Preprocessing | None = None,
) -> Quantization:
    """Calibrates an ONNX model on pictures, videos or folders of them, and writes it as an 8-bit QDQ file.

    `weight_bits` is 8 or 7. Layers are left in float until the agreement reaches `min_agreement`, which unless given is
    0.93 for a detector and 0.99 for any other model. Of more than `max_pictures`, that many are taken evenly.
    The other arguments are as for Detector.
    """
    sources = [pictures] if isinstance(pictures, str | bytes | os.PathLike) else list(pictures)
    agreement, measure, calibrating, checking, integers, floats, share, size, warnings = _native.quantize(
        path_bytes(model),
        [path_bytes(source) for source in sources],
        path_bytes(output),
        whole_number("weight_bits", weight_bits, 7, 8),
        whole_number("max_pictures", max_pictures, 2, MOST_PICTURES),
        None if min_agreement is None else float(real_number("min_agreement", min_agreement, 0, 1)),
        thread_count(threads),
        os.fsencode(head or ""),
        native_options({"labels": None, "input_size": checked_input_size(input_size), "preprocessing": preprocessing}),
    )
    warn_of(warnings)
    return Quantization(agreement, measure, calibrating, checking, integers, tuple(floats), share, size)
