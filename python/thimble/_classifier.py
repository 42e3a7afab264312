from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from thimble import _native
from thimble._arguments import Device, ModelSource, Precision, Size, native_settings, whole_number
from thimble._errors import naming, warn_of
from thimble._loading import Reloadable, network_at, portable
from thimble._model_options import InputSize, Labels, Preprocessing, checked_input_size, checked_labels, native_options
from thimble._pictures import Channels, Picture, prepare


@dataclass(frozen=True, eq=False)
class Classes:
    """The likeliest classes of one picture, best first. `len()` counts them."""

    scores: NDArray[np.float32]
    """Probabilities, whether the network ends in them or in logits."""
    classes: NDArray[np.int32]
    labels: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.scores)


class Classifier(Reloadable[_native.Classify]):
    """Names the `top_k` likeliest classes of a picture. The other arguments are as for Detector.

    Unless the model is Ultralytics' or is given a `preprocessing`, ImageNet's is assumed, with a ModelWarning.
    """

    def __init__(
        self,
        model: ModelSource,
        *,
        budget: Size | None = None,
        threads: int | None = None,
        top_k: int = 5,
        input_size: InputSize | None = None,
        labels: Labels | None = None,
        preprocessing: Preprocessing | None = None,
        precision: Precision = "full",
        device: Device = "cpu",
    ) -> None:
        super().__init__(
            model=portable(model),
            budget=budget,
            threads=threads,
            top_k=whole_number("top_k", top_k, 1),
            input_size=checked_input_size(input_size),
            labels=checked_labels(labels),
            preprocessing=preprocessing,
            precision=precision,
            device=device,
        )
        warn_of(self._engine.warnings())

    @property
    def labels(self) -> tuple[str, ...]:
        """The name of each class: as given; else from the model's metadata; else the number."""
        return self._labels

    def classify(self, picture: Picture, *, channels: Channels = "rgb") -> Classes:
        """Takes what Detector.detect() takes."""
        source, pixel_format, name = prepare(picture, channels)
        with naming(name):
            scores, classes = self._engine.classify(source, pixel_format)
        return Classes(scores, classes, tuple(self._labels[index] for index in classes.tolist()))

    __call__ = classify

    def _load(self) -> _native.Classify:
        options = self._options
        self._network = network_at(options["model"])
        task = _native.Classify(self._network, native_settings(options), native_options(options), options["top_k"])
        self._labels = tuple(task.labels())
        return task
