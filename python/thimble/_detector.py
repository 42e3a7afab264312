from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from thimble import _native
from thimble._arguments import ModelSource, Precision, Size, native_settings, real_number, whole_number
from thimble._errors import naming, warn_of
from thimble._loading import Reloadable, network_at, portable
from thimble._model_options import InputSize, Labels, Preprocessing, checked_input_size, checked_labels, native_options
from thimble._pictures import Channels, Picture, prepare

ClassChoice: TypeAlias = Iterable[int | str] | int | str


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects in one picture, best first. `len()` counts them."""

    boxes: NDArray[np.float32]
    """A row of x1, y1, x2, y2 for each, in pixels of the upright picture."""
    scores: NDArray[np.float32]
    classes: NDArray[np.int32]
    labels: tuple[str, ...]
    width: int
    height: int

    def __len__(self) -> int:
        return len(self.scores)


class Detector(Reloadable[_native.Detect]):
    """Finds objects with a YOLO-family model, from the path or the content of an ONNX or `.thimble` file.

    `budget` bounds what the detector allocates and maps: bytes, or text such as "16M". `classes` are numbers or
    names. `input_size` is one side, or the height and width, for a model with dynamic axes. `head` names the layout of
    an output that is not recognised, such as "yolov8". `labels` are the class names, or a file of them. With
    `precision="half"`, float layers run in the CPU's best 16-bit form.

    Threads that share a detector take turns. Detectors of the same file share its weights.
    """

    def __init__(
        self,
        model: ModelSource,
        *,
        budget: Size | None = None,
        threads: int | None = None,
        confidence: float = 0.25,
        iou: float = 0.45,
        max_detections: int = 300,
        classes: ClassChoice | None = None,
        input_size: InputSize | None = None,
        head: str | None = None,
        labels: Labels | None = None,
        preprocessing: Preprocessing | None = None,
        multi_label: bool = False,
        agnostic_nms: bool = False,
        precision: Precision = "full",
    ) -> None:
        options = checked_detect_options(
            confidence, iou, max_detections, classes, input_size, head, labels, preprocessing, multi_label, agnostic_nms
        )
        super().__init__(model=portable(model), budget=budget, threads=threads, precision=precision, **options)
        warn_of(self._engine.warnings())

    @property
    def labels(self) -> tuple[str, ...]:
        """The name of each class: as given; else from the model's metadata; else COCO's if it has 80; else a number."""
        return self._labels

    def detect(self, picture: Picture, *, channels: Channels = "rgb") -> Detections:
        """Takes a path, the bytes of a JPEG or PNG, an array of uint8 or a Frame. `channels` is an array's layout."""
        source, pixel_format, name = prepare(picture, channels)
        with naming(name):
            boxes, scores, classes, width, height = self._engine.find(source, pixel_format)
        known = self._labels
        labels = tuple([known[index] if 0 <= index < len(known) else str(index) for index in classes.tolist()])
        return Detections(boxes.reshape(-1, 4), scores, classes, labels, width, height)

    __call__ = detect

    def _load(self) -> _native.Detect:
        options = self._options
        self._network = network_at(options["model"])
        task = _native.Detect(self._network, native_settings(options), native_detect_options(options))
        self._labels = tuple(task.labels())
        return task


def checked_detect_options(
    confidence: float,
    iou: float,
    max_detections: int,
    classes: ClassChoice | None,
    input_size: InputSize | None,
    head: str | None,
    labels: Labels | None,
    preprocessing: Preprocessing | None,
    multi_label: bool,
    agnostic_nms: bool,
) -> dict[str, Any]:
    """In forms that can be pickled, and that mean the same in another folder."""
    if classes is not None:
        classes = list(classes) if isinstance(classes, Iterable) and not isinstance(classes, str) else [classes]
        if not classes:
            raise ValueError("classes is empty; leave it out for all of them")
    return {
        "confidence": real_number("confidence", confidence, 0, 1),
        "iou": real_number("iou", iou, 0, 1),
        "max_detections": whole_number("max_detections", max_detections, 1),
        "classes": classes,
        "input_size": checked_input_size(input_size),
        "head": head,
        "labels": checked_labels(labels),
        "preprocessing": preprocessing,
        "multi_label": bool(multi_label),
        "agnostic_nms": bool(agnostic_nms),
    }


def native_detect_options(options: Mapping[str, Any]) -> _native.DetectOptions:
    wanted = options["classes"] or []
    return _native.DetectOptions.make(
        native_options(options),
        options["confidence"],
        options["iou"],
        options["max_detections"],
        [whole_number("a class", each, 0) for each in wanted if not isinstance(each, str)],
        [each.encode(errors="replace") for each in wanted if isinstance(each, str)],
        (options["head"] or "").encode(),
        options["multi_label"],
        options["agnostic_nms"],
    )
