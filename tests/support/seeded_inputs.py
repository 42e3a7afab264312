"""Inputs for `thimble run` that suit any ONNX model and are the same on every machine."""

from pathlib import Path

import numpy as np
import onnx

# For a dynamic axis other than the batch. Networks halve their input up to six times.
DYNAMIC_EXTENT = 192


def write_seeded_inputs(model: Path, folder: Path) -> list[str]:
    """Writes a file for each input, and gives the options that name them. Integers are bytes, and floats 0 to 1."""
    graph = onnx.load(model).graph
    weights = {tensor.name for tensor in graph.initializer}
    random = np.random.RandomState(0)  # Unlike default_rng(), it is promised never to change.
    options = []
    for number, port in enumerate(each for each in graph.input if each.name not in weights):
        declared = port.type.tensor_type
        shape = [axis.dim_value or (DYNAMIC_EXTENT if i else 1) for i, axis in enumerate(declared.shape.dim)]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
        samples = random.randint(0, 256, shape)
        path = folder / f"input{number}.npy"
        np.save(path, (samples / 255 if dtype.kind == "f" else samples).astype(dtype))
        options += ["--input", f"{port.name}={path}"]
    return options
