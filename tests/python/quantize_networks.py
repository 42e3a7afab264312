"""Small float networks on a picture, with seeded weights, for quantize_test.py."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

SIDE = 24
ACTIVATIONS = ["None", "Relu", "LeakyRelu", "Clip", "HardSwish", "Silu", "Tanh"]


class Network:
    """Its input is "picture". Each method adds nodes, and returns the name of their result."""

    def __init__(
        self, seed: int, shape: Sequence[int | str] = (1, 3, SIDE, SIDE), kind: int = TensorProto.FLOAT
    ) -> None:
        self.random = np.random.default_rng(seed)
        self.input = helper.make_tensor_value_info("picture", kind, [extent or None for extent in shape])
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.outputs: list[str] = []
        self.channels = {"picture": 3}

    def constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self.constants)}"))
        return str(self.constants[-1].name)

    def weights(self, *shape: int, inputs: int) -> NDArray[np.float32]:
        return self.random.normal(0, 1.5 / np.sqrt(inputs), shape).astype(np.float32)

    def node(self, op: str, *inputs: str, name: str = "", channels: int = 0, **attributes: Any) -> str:
        name = name or f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [f"{name}/out"], name, **attributes))
        self.channels[f"{name}/out"] = channels or self.channels[inputs[0]]
        return f"{name}/out"

    def conv(
        self,
        x: str,
        filters: int,
        *,
        kernel: int = 3,
        groups: int = 1,
        gains: NDArray[Any] | None = None,
        bias: float = 0,
        pedestal: float = 0,
        name: str = "",
        **attributes: Any,
    ) -> str:
        """Each filter has one of `gains`. The result is raised by `bias`, and is as if `x` were `pedestal` lower."""
        depth = self.channels[x] // groups
        gains = self.random.uniform(0.3, 1.5, filters) if gains is None else gains
        weights = self.weights(filters, depth, kernel, kernel, inputs=depth * kernel**2) * gains[:, None, None, None]
        offsets = self.random.normal(0, 0.2, filters) * gains + bias - pedestal * weights.sum((1, 2, 3))
        operands = (self.constant(each.astype(np.float32)) for each in (weights, offsets))
        pads = [kernel // 2 * attributes.get("dilations", [1])[0]] * 4
        return self.node("Conv", x, *operands, name=name, channels=filters, group=groups, pads=pads, **attributes)

    def activate(self, x: str, kind: str) -> str:
        if kind == "Silu":
            return self.node("Mul", x, self.node("Sigmoid", x))
        if kind == "Clip":
            return self.node("Clip", x, self.constant(np.float32(0)), self.constant(np.float32(6)))
        return x if kind == "None" else self.node(kind, x)

    def concat(self, *parts: str) -> str:
        return self.node("Concat", *parts, axis=1, channels=sum(self.channels[part] for part in parts))

    def save(self, path: Path) -> Path:
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "network", [self.input], outputs, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=7, doc_string="A test")
        helper.set_model_props(model, {"author": "蓝", "empty": ""})
        onnx.save(model, path)
        return path


class RandomNetwork(Network):
    """Each block takes an image with an even number of channels, and gives another of the same size."""

    def layer(self, x: str, filters: int = 0, **options: Any) -> str:
        options.setdefault("kernel", int(self.random.choice([1, 3])))
        y = self.conv(x, filters or 2 * int(self.random.integers(3, 9)), **options)
        return self.activate(y, str(self.random.choice(ACTIVATIONS)))

    def block_grouped(self, x: str) -> str:
        return self.layer(x, self.channels[x], groups=int(self.random.choice([2, self.channels[x]])), dilations=[2, 2])

    def block_residual(self, x: str) -> str:
        operands = [
            self.layer(x, self.channels[x]),
            x if self.random.random() < 0.7 else self.layer(x, self.channels[x]),
        ]
        total = self.node("Add", *operands[:: int(self.random.choice([1, -1]))])
        return self.activate(total, str(self.random.choice(["None", "Relu", "Silu"])))

    def block_split(self, x: str) -> str:
        halves = [f"half{len(self.nodes)}_{i}" for i in range(2)]
        self.nodes.append(helper.make_node("Split", [x], halves, axis=1))
        self.channels |= dict.fromkeys(halves, self.channels[x] // 2)
        total = self.node("Add", self.layer(halves[1], self.channels[x] // 2), halves[1])
        return self.layer(self.concat(*halves, total))

    def block_reversed_slice(self, x: str) -> str:
        operands = (self.constant(np.array([value])) for value in (-1, -1000, 1, -2))
        return self.layer(self.concat(self.node("Slice", x, *operands, channels=self.channels[x] // 2), x))

    def block_pools(self, x: str) -> str:
        pool = str(self.random.choice(["MaxPool", "AveragePool"]))
        return self.concat(x, self.node(pool, x, kernel_shape=[3, 3], pads=[1] * 4))

    def block_down_and_up(self, x: str) -> str:
        small = self.layer(x, strides=[2, 2])
        if self.random.random() < 0.4:
            depth = self.channels[small]
            weights = self.constant(self.weights(depth, 6, 2, 2, inputs=depth))
            return self.concat(x, self.node("ConvTranspose", small, weights, strides=[2, 2], channels=6))
        mode = str(self.random.choice(["nearest", "linear"]))
        return self.concat(
            self.node("Resize", small, "", self.constant(np.array([1, 1, 2, 2], np.float32)), mode=mode), x
        )

    def block_excitation(self, x: str) -> str:
        gate = self.conv(self.node("GlobalAveragePool", x), self.channels[x], kernel=1)
        return self.node("Mul", x, self.node("Sigmoid", gate))

    def block_side_output(self, x: str) -> str:
        self.outputs += [x] if x not in self.outputs else []
        return self.layer(x)

    def vector_head(self, x: str) -> str:
        depth = self.channels[x]
        means = self.node("Flatten", self.node("GlobalAveragePool", x))
        is_by_row = int(self.random.integers(2))
        weights = self.weights(*((20, depth) if is_by_row else (depth, 20)), inputs=depth)
        hidden = self.node(
            "Gemm", means, self.constant(weights), self.constant(self.weights(20, inputs=9)), transB=is_by_row
        )
        return self.node("MatMul", self.node("Relu", hidden), self.constant(self.weights(20, 10, inputs=20)))


def random_network(seed: int) -> Network:
    net = RandomNetwork(seed)
    blocks = sorted(name for name in vars(RandomNetwork) if name.startswith("block_"))
    x = net.layer("picture")
    for name in net.random.choice(blocks, 4):
        x = getattr(net, name)(x)
    net.outputs.append(net.vector_head(x) if net.random.random() < 0.3 else net.conv(x, 5, kernel=1))
    return net
