import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias, overload

import numpy as np

from thimble import _native
from thimble._arguments import Device, ModelSource, Precision, Size, native_settings, real_number, whole_number
from thimble._errors import Error, naming, warn_of
from thimble._loading import Reloadable, network_at, portable
from thimble._model_options import InputSize, Labels, Preprocessing, checked_input_size, checked_labels, native_options
from thimble._pictures import Channels, Picture, holds_many, prepare
from thimble._results import Detections, Mask, Origin
from thimble._sources import Sources, pictures_in
from thimble._tracker import Tracker
from thimble._video import Frame, Video, log

ClassChoice: TypeAlias = Iterable[int | str] | int | str
Many: TypeAlias = list[Any] | tuple[Any, ...] | Iterator[Any]

LEAST_TILE = 32


def default_model() -> str:
    path, note = _native.default_model()
    if note:
        log.warning("%s", note)
    return os.fsdecode(path)


class Detector(Reloadable[_native.Detect]):
    """Finds objects with a YOLO or another detector, from the path or the content of an ONNX or `.thimble` file.

    Without one it is YOLOX-Nano, which is downloaded once. Each option is also an attribute that can be set.

    `budget` bounds what the detector allocates and maps: bytes, or text such as "16M". `classes` are numbers or
    names. `input_size` is one side, or the height and width. With `tile`, a larger picture is also looked at in
    overlapping tiles of so many pixels. `head` says how to read outputs that are not recognised: a layout such as
    "yolov8", "output:NAME", or the path of a description in YAML. `labels` are the class names, or a file of them.
    With `precision="half"`, float layers run in the device's best 16-bit form. `device` is "cpu", "cuda" or "auto"; on
    a GPU, `budget` bounds what is allocated there instead.

    Threads that share a detector take turns. Detectors of the same file share its weights.
    """

    confidence: float
    iou: float

    def __init__(
        self,
        model: ModelSource | None = None,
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
        tile: int | None = None,
        device: Device = "cpu",
    ) -> None:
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
        source = portable(default_model() if model is None else model)
        super().__init__(model=source, budget=budget, threads=threads, precision=precision, device=device, **options)
        warn_of(self._engine.warnings())

    @property
    def labels(self) -> tuple[str, ...]:
        """The name of each class: as given; else from the model's metadata; else COCO's if it has 80; else a number."""
        return self._labels

    def detect(
        self, picture: Picture, *, channels: Channels = "rgb", confidence: float | None = None, iou: float | None = None
    ) -> Detections:
        """Takes a path, the bytes of an encoded picture, an array of uint8 or a Frame. `channels` is an array's layout.

        The thresholds hold for this call alone.
        """
        thresholds = self._thresholds(confidence, iou)
        source, pixel_format, name = prepare(picture, channels)
        with naming(name):
            found = self._engine.find(source, pixel_format, *thresholds)
        return self._detections(found, picture, channels, name)

    def _thresholds(self, confidence: float | None, iou: float | None) -> tuple[float, float]:
        return (
            self._options["confidence"] if confidence is None else real_number("confidence", confidence, 0, 1),
            self._options["iou"] if iou is None else real_number("iou", iou, 0, 1),
        )

    def _detect_batch(
        self,
        pictures: list[Picture],
        *,
        channels: Channels = "rgb",
        confidence: float | None = None,
        iou: float | None = None,
    ) -> list[Detections]:
        """The results for as many of the first pictures as go together. One that is at fault is left to detect()."""
        prepared = []
        with contextlib.suppress(Error, TypeError, ValueError):
            for picture in pictures:
                prepared.append(prepare(picture, channels))
        sources = [(each.source, each.pixel_format) for each in prepared]
        batch = self._engine.find_batch(sources, *self._thresholds(confidence, iou))
        return [self._detections(found, pictures[at], channels, prepared[at].name) for at, found in enumerate(batch)]

    def _detect_all(self, pictures: list[Picture], **options: Any) -> Iterator[Detections]:
        ahead: list[Detections] = []
        settings = self._options
        for index, picture in enumerate(pictures):
            # An attribute that is set between two results holds for the second.
            if not ahead or settings is not self._options:
                ahead = self._detect_batch(pictures[index:], **options) if index + 1 < len(pictures) else []
                settings = self._options
            yield ahead.pop(0) if ahead else self.detect(picture, **options)

    def _detections(self, found: "_native.Found", picture: Picture, channels: Channels, name: str | None) -> Detections:
        boxes, scores, classes, width, height, points, runs, ends = found
        known = self._labels
        labels = tuple([known[index] if 0 <= index < len(known) else str(index) for index in classes.tolist()])
        more: dict[str, Any] = {"source": name, "_origin": Origin(picture, channels)}
        kind, point_count = self._shapes
        if kind == _native.Shapes.masks:
            more["masks"] = tuple(Mask(height, width, counts) for counts in np.split(runs, ends)[:-1])
        elif kind == _native.Shapes.keypoints:
            more["keypoints"] = points.reshape(-1, point_count, 3)
        elif kind == _native.Shapes.corners:
            more["corners"] = points.reshape(-1, 4, 2)
        if isinstance(picture, Frame) and not picture._is_still:
            more |= {"frame": picture.number, "time": picture.time}
        return Detections(boxes.reshape(-1, 4), scores, classes, labels, width, height, **more)

    def stream(
        self,
        sources: Sources,
        *,
        stride: int = 1,
        channels: Channels = "rgb",
        confidence: float | None = None,
        iou: float | None = None,
    ) -> Iterator[Detections]:
        """The results for each picture of a list, folder, video or camera, each found only when it is asked for.

        On a GPU, the pictures of a list or a folder are found in batches.
        """
        for found, _, _ in self._results(sources, stride, channels=channels, confidence=confidence, iou=iou):
            yield found

    def track(self, sources: Sources, **options: Any) -> Iterator[Detections]:
        """As stream(), with `tracks`. Each video is followed on its own, and pictures as frames at 25 a second."""
        tracker, last = Tracker(), None
        for found, video, still_seconds in self._results(sources, **options):
            seconds = None
            if last is not None and found.time is not None and last.time is not None:
                seconds = max(found.time - last.time - still_seconds, 0)
            if last is not None and not continues(found, last):
                tracker = Tracker()
            last = replace(found, tracks=tracker.update(found.boxes, found.scores, found.classes, seconds=seconds))
            if video is not None:
                video._is_unsettled = tracker._tracker.is_missing_any()
            yield last

    def _results(
        self, sources: Sources, stride: int = 1, **options: Any
    ) -> Iterator[tuple[Detections, Video | None, float]]:
        """Each with its Video, and the seconds before it that a motion gate has skipped."""
        for pictures, video in pictures_in(sources, whole_number("stride", stride, 1), self._engine.most_in_batch()):
            still_times = [each._still_seconds if isinstance(each, Frame) else 0 for each in pictures]
            for found, still_seconds in zip(self._detect_all(pictures, **options), still_times, strict=True):
                yield found if video is None else replace(found, source=video._name), video, still_seconds
            del pictures  # A frame would be charged beside the next.

    @overload
    def __call__(
        self, picture: Picture, *, channels: Channels = ..., confidence: float | None = ..., iou: float | None = ...
    ) -> Detections: ...
    @overload
    def __call__(
        self, picture: Many, *, channels: Channels = ..., confidence: float | None = ..., iou: float | None = ...
    ) -> Iterator[Detections]: ...
    def __call__(
        self, picture: Any, *, channels: Channels = "rgb", confidence: float | None = None, iou: float | None = None
    ) -> Detections | Iterator[Detections]:
        """detect() for one picture, and stream() for a list, a Video, or the path of a folder, video or camera."""
        is_path = isinstance(picture, str | os.PathLike)
        is_many = isinstance(picture, list | tuple | Iterator) or (is_path and holds_many(picture))
        find = self.stream if is_many else self.detect
        return find(picture, channels=channels, confidence=confidence, iou=iou)

    def _change(self, name: str, value: Any) -> None:
        if name in ("confidence", "iou"):
            self._options = self._options | {name: real_number(name, value, 0, 1)}
        else:
            super()._change(name, value)

    def _load(self) -> _native.Detect:
        options = self._options
        self._network = network_at(options["model"])
        task = _native.Detect(self._network, native_settings(options), native_detect_options(options))
        self._labels = tuple(task.labels())
        self._shapes = task.shapes()
        return task


def continues(found: Detections, last: Detections) -> bool:
    if found.frame is None or last.frame is None:
        return found.frame is last.frame
    return found.source == last.source and found.frame > last.frame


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
    tile: int | None,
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
        "tile": None if tile is None else whole_number("tile", tile, LEAST_TILE),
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
        os.fsencode(options["head"] or ""),
        options["multi_label"],
        options["agnostic_nms"],
        options["tile"] or 0,
    )
