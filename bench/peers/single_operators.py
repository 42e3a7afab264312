"""Models of one operator each, at the sizes that vision networks use."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

# The input's shape, the nodes from x to y (and to i, if they make it), and the shapes of their weights.
OPERATORS: dict[str, tuple[list[int], str, dict[str, tuple[int, ...]]]] = {
    "depthwise-times-4": ([1, 64, 56, 56], "y = Conv<group=64, pads=[1, 1, 1, 1]>(x, w)", {"w": (256, 1, 3, 3)}),
    "depthwise-times-2": (
        [1, 32, 112, 112],
        "y = Conv<group=32, pads=[2, 2, 2, 2], strides=[2, 2]>(x, w)",
        {"w": (64, 1, 5, 5)},
    ),
    "softmax-of-4": ([1, 512, 896, 4], "y = Softmax(x)", {}),
    "softmax-of-2": ([1, 16800, 2], "y = Softmax(x)", {}),
    "softmax-of-17": ([1, 1200, 17], "y = Softmax(x)", {}),
    "max-pool-indices": ([1, 64, 112, 112], "y, i = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(x)", {}),
    "max-pool-peaks": ([1, 17, 96, 96], "y, i = MaxPool<kernel_shape=[3, 3], pads=[1, 1, 1, 1]>(x)", {}),
    "lstm": (
        [80, 1, 288],
        'y = LSTM<hidden_size=96, direction="bidirectional">(x, w, r, b)',
        {"w": (2, 384, 288), "r": (2, 384, 96), "b": (2, 768)},
    ),
    "gru": (
        [32, 1, 256],
        "y = GRU<hidden_size=256, linear_before_reset=1>(x, w, r, b)",
        {"w": (1, 768, 256), "r": (1, 768, 256), "b": (1, 1536)},
    ),
    "attention": ([1, 4, 400, 32], "y = Attention(x, x, x)", {}),
    "affine-grid": ([1, 2, 3], "s = Constant<value=int64[4]{1, 3, 256, 256}>() y = AffineGrid(x, s)", {}),
}


def save_operators(folder: Path) -> Iterator[Path]:
    random = np.random.default_rng(0)
    for name, (shape, nodes, weights) in OPERATORS.items():
        outputs = "y, i" if nodes.startswith("y, i") else "y"
        text = f'<ir_version: 10, opset_import: ["": 23]> g (float{shape} x) => ({outputs}) {{ {nodes} }}'
        model = onnx.parser.parse_model(text)
        for key, extents in weights.items():
            values = random.normal(0, np.prod(extents[2:] or 100) ** -0.5, extents).astype(np.float32)
            model.graph.initializer.append(onnx.numpy_helper.from_array(values, key))
        onnx.save(onnx.shape_inference.infer_shapes(model), folder / f"{name}.onnx")
        yield folder / f"{name}.onnx"
