"""Writes the trained networks as ONNX, with float16 weights and the metadata that thimble reads.

`python -m training.export FOLDER` does so again from the checkpoints that training left there.
"""

import copy
import io
import sys
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from training.networks import ALPHABET, STRIDES, Detector, Reader
from training.scenes import CROP_HEIGHT, CROP_MARGIN, CROP_WIDTH

DETECTOR_SIDE = 640
# Added to the logits. Photographs hold more that resembles a plate than drawn scenes do, so this was chosen on the
# tuning half of the photographs, for the usual threshold of 0.25.
SCORE_OFFSET = -2.0


class DecodedDetector(nn.Module):
    """Gives [1, cx cy w h score, cells], as YOLOv8 and later do, for any input whose sides are multiples of 32."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        levels = self.network(images)
        cells, strides = [], []
        for (_, score), stride in zip(levels, STRIDES, strict=True):
            ys, xs = (torch.arange(extent, dtype=torch.float32) + 0.5 for extent in score.shape[2:])
            y, x = torch.meshgrid(ys, xs, indexing="ij")
            cells.append(torch.stack([x, y]).reshape(1, 2, -1))
            strides.append(torch.full_like(x, stride).reshape(1, 1, -1))
        centres = torch.cat(cells, 2)
        sides = torch.cat([each.reshape(1, 4, -1) for each, _ in levels], 2)
        scores = torch.cat([each.reshape(1, 1, -1) for _, each in levels], 2)
        low, high = centres - sides[:, :2], centres + sides[:, 2:]
        boxes = torch.cat([(low + high) / 2, high - low], 1) * torch.cat(strides, 2)
        return torch.cat([boxes, scores.sigmoid()], 1)


def halve_weights(graph: onnx.GraphProto) -> None:
    for weight in graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT and len(weight.dims) == 4:
            name = weight.name
            values = onnx.numpy_helper.to_array(weight).astype(np.float16)
            weight.CopyFrom(onnx.numpy_helper.from_array(values, f"{name}.half"))
            graph.node.insert(0, onnx.helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT))


def export(network: nn.Module, path: Path) -> None:
    network = copy.deepcopy(network).cpu().to(memory_format=torch.contiguous_format)
    axes = {}
    if isinstance(network, Detector):
        for score in network.scores:
            score.bias.data += SCORE_OFFSET
        whole: nn.Module = DecodedDetector(network)
        example = torch.zeros(1, 3, DETECTOR_SIDE, DETECTOR_SIDE)
        axes = {"images": {2: "height", 3: "width"}, "output": {2: "cells"}}
        metadata = {"names": "{0: 'plate'}", "imgsz": str([DETECTOR_SIDE] * 2), "stride": str(STRIDES[-1])}
    else:
        whole = nn.Sequential(network, nn.Softmax(-1))
        example = torch.zeros(1, 3, CROP_HEIGHT, CROP_WIDTH)
        metadata = {"alphabet": ALPHABET, "decoding": "ctc", "margin": "{}, {}".format(*CROP_MARGIN)}
    written = io.BytesIO()
    names = {"input_names": ["images"], "output_names": ["output"], "dynamic_axes": axes}
    torch.onnx.export(whole.eval(), (example,), written, opset_version=17, dynamo=False, **names)
    model = onnx.load_from_string(written.getvalue())
    halve_weights(model.graph)
    onnx.helper.set_model_props(model, {**metadata, "license": "Apache-2.0"})
    onnx.checker.check_model(model)
    onnx.save(model, path)


if __name__ == "__main__":
    for name, trained in (("detector", Detector()), ("reader", Reader())):
        trained.load_state_dict(torch.load(Path(sys.argv[1], f"plate-{name}.pt"), map_location="cpu"))
        export(trained, Path(sys.argv[1], f"plate-{name}.onnx"))
