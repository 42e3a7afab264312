from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from thimble import _native
from thimble._arguments import Device, ModelSource, Precision, Size, native_settings
from thimble._errors import Error
from thimble._loading import Reloadable, network_at, portable

# By ONNX's numbers.
TYPE_CODES = {
    1: "f4",
    2: "u1",
    3: "i1",
    4: "u2",
    5: "i2",
    6: "i4",
    7: "i8",
    9: "?",
    10: "f2",
    11: "f8",
    12: "u4",
    13: "u8",
}
TYPE_NUMBERS = {np.dtype(code): number for number, code in TYPE_CODES.items()}


@dataclass(frozen=True)
class Input:
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]
    """None for an axis of any size."""


class Model(Reloadable[_native.Tensors]):
    """Any supported network, from the path or the content of an ONNX or `.thimble` file: tensors in, tensors out.

    `budget` bounds the weights and the arena, not the arrays that are given and returned. `precision` and
    `device` are as for Detector.
    """

    def __init__(
        self,
        model: ModelSource,
        *,
        budget: Size | None = None,
        threads: int | None = None,
        precision: Precision = "full",
        device: Device = "cpu",
    ) -> None:
        super().__init__(model=portable(model), budget=budget, threads=threads, precision=precision, device=device)

    @property
    def inputs(self) -> tuple[Input, ...]:
        return self._inputs

    @property
    def output_names(self) -> tuple[str, ...]:
        return tuple(self._network.output_names())

    @property
    def metadata(self) -> dict[str, str]:
        return self._network.metadata()

    def run(self, inputs: Mapping[str, ArrayLike] | ArrayLike) -> dict[str, NDArray[Any]]:
        """Takes an array for each input by name, or the sole input's, and returns the outputs by name, in order.

        Types are not converted, except that a float16 input also takes float32, and float16 outputs come as float32.
        """
        task = self._engine
        names = [each.name for each in self._inputs]
        if not isinstance(inputs, Mapping):
            if len(names) != 1:
                raise Error(f"the model takes the inputs {names}; give them in a dict")
            inputs = {names[0]: inputs}
        if inputs.keys() != set(names):
            raise Error(f"the model takes the inputs {names}, not {list(inputs)}")
        outputs = task.run([as_tensor(name, inputs[name]) for name in names])
        return {
            name: content.view(TYPE_CODES[number]).reshape(shape)
            for name, (number, shape, content) in zip(self.output_names, outputs, strict=True)
        }

    def _load(self) -> _native.Tensors:
        self._network = network_at(self._options["model"])
        self._inputs = tuple(
            Input(name, np.dtype(TYPE_CODES[number]), tuple(None if extent < 0 else extent for extent in shape))
            for name, number, shape in self._network.inputs()
        )
        return _native.Tensors(self._network, native_settings(self._options))


def as_tensor(name: str, value: ArrayLike) -> tuple[int, list[int], NDArray[np.uint8]]:
    array = np.asarray(value)
    native_type = array.dtype.newbyteorder("=")
    if native_type not in TYPE_NUMBERS:
        raise TypeError(f'input "{name}" is {array.dtype}, which no model takes')
    content = np.require(array.reshape(-1), native_type, ["C", "A"])
    return TYPE_NUMBERS[native_type], list(array.shape), content.view(np.uint8)
