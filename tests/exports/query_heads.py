"""Detectors of the DETR family from Hugging Face's transformers, made small, with random weights."""

from pathlib import Path
from typing import Any

import torch
import transformers

SIDE = 256
SMALL = {"num_labels": 80, "num_queries": 100, "decoder_layers": 2, "encoder_layers": 1}


class LogitsAndBoxes(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Any) -> Any:
        outputs = self.model(images)
        return outputs.logits, outputs.pred_boxes


def export_transformer(architecture: str, path: Path) -> None:
    if architecture == "RTDetr":
        backbone = transformers.RTDetrResNetConfig(
            depths=[1] * 4, hidden_sizes=[64, 128, 192, 256], layer_type="basic", out_indices=[2, 3, 4]
        )
        config = transformers.RTDetrConfig(backbone_config=backbone, encoder_in_channels=[128, 192, 256], **SMALL)
    else:
        config = transformers.DFineConfig(**SMALL)
    model = getattr(transformers, f"{architecture}ForObjectDetection")(config).eval()
    # As initialised, a network forgets its input, and every query has the same box.
    for layer in model.modules():
        if isinstance(layer, (torch.nn.Conv2d, torch.nn.Linear)):
            torch.nn.init.normal_(
                layer.weight, std=(1.2 if layer.weight.ndim == 4 else 0.8) / layer.weight[0].numel() ** 0.5
            )
        if isinstance(layer, torch.nn.Linear) and layer.out_features == SMALL["num_labels"]:
            torch.nn.init.constant_(layer.bias, -2)
    # These are made in float64, whose cosine ONNX Runtime lacks, so they go into the file as constants.
    for name, layer in model.named_modules():
        if name.endswith("position_embedding"):
            layer.register_forward_hook(
                lambda _layer, _inputs, result: torch.from_numpy(result.detach().numpy().copy())
            )
    example = (torch.rand(1, 3, SIDE, SIDE),)
    names = {"input_names": ["images"], "output_names": ["logits", "pred_boxes"]}
    torch.onnx.export(LogitsAndBoxes(model).eval(), example, path, opset_version=17, dynamo=False, **names)
