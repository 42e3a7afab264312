from typing import Literal

import numpy as np
from numpy.typing import NDArray

from thimble import _native
from thimble._arguments import Device, ModelSource, Path, Precision, Size, native_settings, one_of, path_bytes
from thimble._errors import naming, warn_of
from thimble._loading import Reloadable, network_at, portable
from thimble._model_options import InputSize, Preprocessing, checked_input_size, native_options
from thimble._pictures import Channels, Picture, prepare


class DenseModel(Reloadable[_native.Dense]):
    """Runs a model that gives values for every pixel: semantic segmentation, depth, edges or another picture.

    `output` names the model's output, if it is not the first. `kind` is what a saved PNG shows, if that is not what the
    output looks like. The other arguments are as for Detector.
    """

    def __init__(
        self,
        model: ModelSource,
        *,
        budget: Size | None = None,
        threads: int | None = None,
        output: str | None = None,
        kind: Literal["classes", "levels", "picture"] | None = None,
        input_size: InputSize | None = None,
        preprocessing: Preprocessing | None = None,
        precision: Precision = "full",
        device: Device = "cpu",
    ) -> None:
        super().__init__(
            model=portable(model),
            budget=budget,
            threads=threads,
            output=output,
            kind=None if kind is None else one_of("kind", kind, ("classes", "levels", "picture")),
            input_size=checked_input_size(input_size),
            preprocessing=preprocessing,
            precision=precision,
            device=device,
        )
        warn_of(self._engine.warnings())

    def map(self, picture: Picture, *, channels: Channels = "rgb") -> NDArray[np.float32]:
        """Rows by columns by the model's channels, at the picture's size or the multiple that the model enlarges to.

        It takes what Detector.detect() takes. The array is the caller's, and not part of the budget.
        """
        source, pixel_format, name = prepare(picture, channels)
        with naming(name):
            values, height, width = self._engine.map(source, pixel_format)
        return values.reshape(height, width, -1)

    __call__ = map

    def save(self, picture: Picture, path: Path, *, channels: Channels = "rgb") -> None:
        """Writes the result to a `.png` or `.npy` file as it is made, without holding it."""
        source, pixel_format, name = prepare(picture, channels)
        with naming(name):
            self._engine.save(source, pixel_format, path_bytes(path))

    def _load(self) -> _native.Dense:
        options = self._options
        self._network = network_at(options["model"])
        about_model = native_options(options | {"labels": None})
        output, kind = (options[name] or "" for name in ("output", "kind"))
        return _native.Dense(self._network, native_settings(options), about_model, output.encode(), kind.encode())
