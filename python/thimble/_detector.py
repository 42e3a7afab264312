from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from thimble import _native
from thimble._arguments import Path, Size, budget_bytes, real_number, thread_count, whole_number
from thimble._errors import naming
from thimble._loading import Reloadable, absolute, network_at
from thimble._pictures import Channels, Picture, prepare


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


class Detector(Reloadable[_native.Finder]):
    """Finds objects with a YOLO-family model, from an ONNX or `.thimble` file.

    `budget` bounds what the detector allocates and maps: bytes, or text such as "16M". `classes` are numbers or
    names. `input_size` is one side, or the height and width, for a model with dynamic axes. `head` names the layout of
    an output that is not recognised, such as "yolov8".

    Threads that share a detector take turns. Detectors of the same file share its weights.
    """

    def __init__(
        self,
        model: Path,
        *,
        budget: Size | None = None,
        threads: int | None = None,
        confidence: float = 0.25,
        iou: float = 0.45,
        max_detections: int = 300,
        classes: Iterable[int | str] | int | str | None = None,
        input_size: tuple[int, int] | int | None = None,
        head: str | None = None,
    ) -> None:
        if classes is not None:
            classes = list(classes) if isinstance(classes, Iterable) and not isinstance(classes, str) else [classes]
            if not classes:
                raise ValueError("classes is empty; leave it out for all of them")
        if input_size is not None:
            sides = tuple(input_size) if isinstance(input_size, Iterable) else (input_size, input_size)
            if len(sides) != 2:
                raise ValueError(f"input_size is one side, or the height and width, not {input_size!r}")
            input_size = (whole_number("input_size", sides[0], 1), whole_number("input_size", sides[1], 1))
        super().__init__(
            model=absolute(model),
            budget=budget,
            threads=threads,
            confidence=real_number("confidence", confidence, 0, 1),
            iou=real_number("iou", iou, 0, 1),
            max_detections=whole_number("max_detections", max_detections, 1),
            classes=classes,
            input_size=input_size,
            head=head,
        )

    @property
    def labels(self) -> tuple[str, ...]:
        """The name of each class: from the model's metadata; else COCO's if it has 80; else the number."""
        return self._labels

    def detect(self, picture: Picture, *, channels: Channels = "rgb") -> Detections:
        """Takes a path, the bytes of a JPEG or PNG, an array of uint8 or a Frame. `channels` is an array's order."""
        source, is_bgr, name = prepare(picture, channels)
        with naming(name):
            boxes, scores, classes, width, height = self._engine.find(source, is_bgr)
        known = self._labels
        labels = tuple([known[index] if 0 <= index < len(known) else str(index) for index in classes.tolist()])
        return Detections(boxes.reshape(-1, 4), scores, classes, labels, width, height)

    __call__ = detect

    def _load(self) -> _native.Finder:
        self._network = network_at(self._options["model"])
        finder = self._finder_for([])
        self._labels = tuple(finder.labels())
        # Names are known only once the head is.
        if self._options["classes"] is not None:
            finder = self._finder_for([self._class_number(each) for each in self._options["classes"]])
        finder.prepare()
        return finder

    def _finder_for(self, classes: list[int]) -> _native.Finder:
        options = self._options
        resources = budget_bytes(options["budget"]), thread_count(options["threads"])
        limits = options["confidence"], options["iou"], options["max_detections"]
        head = (options["head"] or "").encode()
        return _native.Finder(self._network, *resources, *limits, classes, options["input_size"], head)

    def _class_number(self, wanted: int | str) -> int:
        if not isinstance(wanted, str):
            return whole_number("a class", wanted, 0)
        for number, label in enumerate(self._labels):
            if label.lower() == wanted.lower():
                return number
        raise ValueError(f"no class is called {wanted!r}")
