"""A YOLO's ONNX file as PyTorch calls, up to the head's last convolutions.

The calls are those that the model's own source makes: SiLU is one, and a split is a view.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
from torch.nn import functional

Call = Callable[..., Any]


def layers_before_decoding(graph: onnx.GraphProto, image: str) -> tuple[list[onnx.NodeProto], list[str]]:
    """The nodes that the last convolutions need, and those convolutions' outputs. Decoding begins with a Reshape."""
    maps, nodes = {image}, []
    for node in graph.node:
        if node.op_type not in ("Reshape", "Shape") and maps.intersection(node.input):
            maps.update(node.output)
            nodes.append(node)
    needed: set[str] = set()
    layers, heads = [], []
    for node in reversed(nodes):
        is_needed = bool(needed.intersection(node.output))
        if node.op_type == "Conv" and not is_needed:
            heads.append(node.output[0])
        if node.op_type == "Conv" or is_needed:
            needed.update(node.input)
            layers.append(node)
    return layers[::-1], heads[::-1]


def constants_of(graph: onnx.GraphProto) -> dict[str, Any]:
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    tensors.update({node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"})
    return {name: onnx.numpy_helper.to_array(tensor) for name, tensor in tensors.items()}


def require(holds: object, node: onnx.NodeProto) -> None:
    if not holds:
        raise ValueError(f"the peer has no form for this {node.op_type}, which makes {node.output[0]}")


class Layers:
    def __init__(self, model: Path, device: str, dtype: torch.dtype) -> None:
        graph = onnx.load(model).graph
        self._constants = constants_of(graph)
        self._device, self._dtype = device, dtype
        self.input_name = graph.input[0].name
        self.input_shape = [side.dim_value for side in graph.input[0].type.tensor_type.shape.dim]
        if len(self.input_shape) != 4 or 0 in self.input_shape[1:]:
            raise ValueError(f"the peer needs a model of one input size, which {model} is not")
        nodes, self.head_names = layers_before_decoding(graph, self.input_name)

        self._joined = {name for node in nodes if node.op_type == "Concat" for name in node.input}
        gates = {node.output[0]: node.input[0] for node in nodes if node.op_type == "Sigmoid"}
        made = {self.input_name}
        self._steps: list[tuple[Call, list[str], list[str]]] = []
        for node in nodes:
            if node.op_type == "Sigmoid":
                continue
            if node.op_type == "Mul":
                require(gates.get(node.input[1]) == node.input[0], node)
            inputs = list(node.input if node.op_type in ("Add", "Concat") else node.input[:1])
            require(made.issuperset(inputs), node)
            made.update(node.output)
            self._steps.append((self._call_for(node), inputs, list(node.output)))
        self._last_reader = {name: index for index, (_, inputs, _) in enumerate(self._steps) for name in inputs}

    def __call__(self, images: torch.Tensor) -> list[torch.Tensor]:
        tensors = {self.input_name: images}
        for index, (call, inputs, outputs) in enumerate(self._steps):
            result = call(*(tensors[name] for name in inputs))
            tensors.update(zip(outputs, result if isinstance(result, tuple) else [result], strict=True))
            # Memory that is used again is still in the GPU's cache.
            for name in inputs:
                if self._last_reader[name] == index:
                    tensors.pop(name, None)
        return [tensors[name] for name in self.head_names]

    def _weights(self, name: str) -> torch.Tensor:
        tensor = torch.tensor(self._constants[name]).to(self._device, self._dtype)
        return tensor.contiguous(memory_format=torch.channels_last) if tensor.dim() == 4 else tensor

    def _call_for(self, node: onnx.NodeProto) -> Call:
        settings = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        strides, dilations = settings.get("strides", 1), settings.get("dilations", 1)
        pads = settings.get("pads", [0] * 4)
        require(pads[:2] == pads[2:] and settings.get("auto_pad", b"NOTSET") == b"NOTSET", node)
        if node.op_type == "Conv":
            weights, bias = self._weights(node.input[1]), self._weights(node.input[2]) if node.input[2:] else None
            groups = settings.get("group", 1)
            return lambda x: functional.conv2d(x, weights, bias, strides, pads[:2], dilations, groups)
        if node.op_type == "MaxPool":
            kernel, rounds_up = settings["kernel_shape"], bool(settings.get("ceil_mode"))
            return lambda x: functional.max_pool2d(x, kernel, strides, pads[:2], dilations, rounds_up)
        if node.op_type == "Concat":
            return lambda *parts: torch.cat(parts, settings["axis"])
        if node.op_type == "Split":
            sizes = self._constants[node.input[1]].tolist() if node.input[1:] else settings.get("split")
            axis = settings.get("axis", 0)
            return lambda x: x.split(sizes, axis) if sizes else x.chunk(len(node.output), axis)
        if node.op_type == "Resize":
            # Old exports compute the new size. The Concat that follows would refuse any but the right one.
            is_checked_later = bool(node.input[3:]) and node.output[0] in self._joined
            doubles = is_checked_later or list(self._constants.get(node.input[2], [])) == [1, 1, 2, 2]
            # In doubling, ONNX's default way of rounding picks the same pixels as PyTorch's.
            require(doubles and settings.get("mode", b"nearest") == b"nearest", node)
            return lambda x: functional.interpolate(x, scale_factor=2.0)
        plain: dict[str, Call] = {"Add": torch.add, "Mul": functional.silu, "Relu": functional.relu}
        require(node.op_type in plain, node)
        return plain[node.op_type]
