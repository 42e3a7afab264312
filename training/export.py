"""Writes the trained networks as ONNX, with float16 weights and the metadata that thimble reads."""

import copy
import io
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from training.crops import CROP_HEIGHT, CROP_MARGIN, CROP_WIDTH
from training.networks import ALPHABET, CORNERS, SCORE, SIDES, STRIDES, Detector, Reader

DETECTOR_SIDE = 640
# Added to the logits. Photographs hold more that resembles a plate than drawn scenes do, so this was chosen on the
# tuning half of the photographs, for the usual threshold of 0.25.
SCORE_OFFSET = 0.8
# What is left of the score of a box in which the reader sees no registration. It was chosen in the same way.
UNREAD_WEIGHT = 0.27


def part_of(convolution: nn.Conv2d, channels: slice, offset: float = 0) -> nn.Conv2d:
    part = nn.Conv2d(convolution.in_channels, channels.stop - channels.start, 1)
    part.load_state_dict({"weight": convolution.weight[channels], "bias": convolution.bias[channels] + offset})
    return part


class DecodedDetector(nn.Module):
    """Gives [1, cx cy w h score corners..., cells] as a YOLO pose model does, for sides that are multiples of 32."""

    def __init__(self, network: Detector) -> None:
        super().__init__()
        self.network = network
        self.sides = nn.ModuleList(part_of(each, SIDES) for each in network.outputs)
        self.scores = nn.ModuleList(part_of(each, SCORE, SCORE_OFFSET) for each in network.outputs)
        self.corners = nn.ModuleList(part_of(each, CORNERS) for each in network.outputs)

    def forward(self, images: Tensor) -> Tensor:
        levels = self.network.features(images)
        cells, steps = [], []
        for level, stride in zip(levels, STRIDES, strict=True):
            ys, xs = (torch.arange(extent, dtype=torch.float32) + 0.5 for extent in level.shape[2:])
            y, x = torch.meshgrid(ys, xs, indexing="ij")
            cells.append(torch.stack([x, y]).reshape(1, 2, -1))
            steps.append(torch.full_like(x, stride).reshape(1, 1, -1))
        centres, strides = torch.cat(cells, 2), torch.cat(steps, 2)
        sides, scores, corners = (
            torch.cat(
                [each(level).reshape(1, each.out_channels, -1) for each, level in zip(branch, levels, strict=True)], 2
            )
            for branch in (self.sides, self.scores, self.corners)
        )
        low, high = centres - sides[:, :2], centres + sides[:, 2:]
        boxes = torch.cat([(low + high) / 2, high - low], 1) * strides
        return torch.cat([boxes, scores.sigmoid(), (corners + torch.cat([centres] * 4, 1)) * strides], 1)


class DecodedReader(nn.Module):
    """Gives [1, step, symbol] as probabilities: the columns of the upper row, and then those of the lower."""

    def __init__(self, network: Reader, temperature: float) -> None:
        super().__init__()
        self.network = network
        for parameter in network.symbols.parameters():
            parameter.data /= temperature

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        logits, shifts = self.network(images)
        return logits.reshape(1, -1, len(ALPHABET)).softmax(-1), shifts


def halve_weights(graph: onnx.GraphProto) -> None:
    for weight in graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT and len(weight.dims) == 4:
            name = weight.name
            values = onnx.numpy_helper.to_array(weight).astype(np.float16)
            weight.CopyFrom(onnx.numpy_helper.from_array(values, f"{name}.half"))
            graph.node.insert(0, onnx.helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT))


def write(
    whole: nn.Module, example: Tensor, axes: dict[str, dict[int, str]], metadata: dict[str, str], path: Path
) -> None:
    whole = whole.to(memory_format=torch.contiguous_format).eval()
    written = io.BytesIO()
    outputs = ["output", "corner_shifts"] if isinstance(whole, DecodedReader) else ["output"]
    names = {"input_names": ["images"], "output_names": outputs, "dynamic_axes": axes}
    torch.onnx.export(whole, (example,), written, opset_version=17, dynamo=False, **names)
    model = onnx.load_from_string(written.getvalue())
    halve_weights(model.graph)
    onnx.helper.set_model_props(model, {**metadata, "license": "Apache-2.0"})
    onnx.checker.check_model(model)
    onnx.save(model, path)


def export_detector(network: Detector, path: Path) -> None:
    axes = {"images": {2: "height", 3: "width"}, "output": {2: "cells"}}
    metadata = {"task": "pose", "names": "{0: 'plate'}", "kpt_shape": "[4, 2]", "unread_weight": str(UNREAD_WEIGHT)}
    metadata |= {"imgsz": str([DETECTOR_SIDE] * 2), "stride": str(STRIDES[-1])}
    write(
        DecodedDetector(copy.deepcopy(network)), torch.zeros(1, 3, DETECTOR_SIDE, DETECTOR_SIDE), axes, metadata, path
    )


def export_reader(network: Reader, temperature: float, path: Path) -> None:
    metadata = {"alphabet": ALPHABET, "decoding": "ctc", "margin": "{}, {}".format(*CROP_MARGIN), "levels": "stretch"}
    write(
        DecodedReader(copy.deepcopy(network), temperature),
        torch.zeros(1, 3, CROP_HEIGHT, CROP_WIDTH),
        {},
        metadata,
        path,
    )
