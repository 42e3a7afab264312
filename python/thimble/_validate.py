import os
from collections.abc import Iterable
from dataclasses import dataclass

from thimble import _native
from thimble._arguments import Device, ModelSource, Path, Precision, Size, native_settings, path_bytes
from thimble._detector import ClassChoice, checked_detect_options, native_detect_options
from thimble._errors import warn_of
from thimble._loading import network_at, portable
from thimble._model_options import InputSize, Labels, Preprocessing


@dataclass(frozen=True)
class ClassAccuracy:
    index: int
    """The model's number for the class."""
    label: str
    instances: int
    map50: float
    map50_95: float


@dataclass(frozen=True)
class ShapeAccuracy:
    kind: str
    """One of mask, keypoints and corners."""
    map50: float
    map50_95: float


@dataclass(frozen=True)
class Accuracy:
    """COCO's mean average precision for boxes, from 0 to 1."""

    map50: float
    map50_95: float
    pictures: int
    instances: int
    classes: tuple[ClassAccuracy, ...]
    """Those that have a labelled object. The figures above are their means."""
    shapes: ShapeAccuracy | None = None
    """The same measure for what the model gives besides boxes, if the labels have that too."""


def validate(
    model: ModelSource,
    data: Path | Iterable[Path],
    *,
    against: ModelSource | None = None,
    images: Path | None = None,
    budget: Size | None = None,
    threads: int | None = None,
    confidence: float = 0.001,
    iou: float = 0.6,
    max_detections: int = 300,
    classes: ClassChoice | None = None,
    input_size: InputSize | None = None,
    head: str | None = None,
    labels: Labels | None = None,
    preprocessing: Preprocessing | None = None,
    multi_label: bool = False,
    agnostic_nms: bool = False,
    precision: Precision = "full",
    tile: int | None = None,
    device: Device = "cpu",
) -> Accuracy:
    """Scores a detector on `data`: a COCO `.json`, whose pictures may be in `images`, or a YOLO `data.yaml`.

    With `against`, `data` is pictures or folders of them, and the labels are that model's boxes above 0.25. The other
    arguments are as for Detector, and hold for both models, except that `against` always runs in full precision.
    """
    sources = [data] if isinstance(data, str | bytes | os.PathLike) else list(data)
    if against is None and len(sources) != 1:
        raise ValueError("data is one data set, unless `against` names a model")
    if against is not None and images is not None:
        raise ValueError("images is for a COCO data set, and `against` needs none")
    options = checked_detect_options(
        confidence,
        iou,
        max_detections,
        classes,
        input_size,
        head,
        labels,
        preprocessing,
        multi_label,
        agnostic_nms,
        tile,
    )
    map50, map50_95, pictures, instances, by_class, warnings, shapes = _native.validate(
        network_at(portable(model)),
        None if against is None else network_at(portable(against)),
        native_settings({"budget": budget, "threads": threads, "precision": precision, "device": device}),
        native_detect_options(options),
        [path_bytes(source) for source in sources],
        b"" if images is None else path_bytes(images),
    )
    warn_of(warnings)
    each_class = tuple(ClassAccuracy(*each) for each in by_class)
    return Accuracy(map50, map50_95, pictures, instances, each_class, ShapeAccuracy(*shapes) if shapes else None)
