"""Exports public architectures with their own exporters, with random weights. Existing files are kept.

usage: make.py FOLDER [NAME...]
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.environ.update(YOLO_AUTOINSTALL="false", YOLO_OFFLINE="true", YOLO_VERBOSE="false")

import torch
import torchvision
from older_heads import AnchorHead, AnchorMaskHead, OffsetHead, WithNms
from query_heads import export_transformer
from ultralytics import RTDETR, YOLO
from ultralytics.nn.tasks import DetectionModel


def condition(model: Any, size: int, white: float = 1.0) -> None:
    """Fits the normalisation layers to noise. Left as initialised, a network forgets its input within a few layers."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.uniform_(layer.weight, 0.4, 0.8)
            torch.nn.init.uniform_(layer.bias, 0.0, 0.5)
    model.train()
    with torch.no_grad():
        model(torch.rand(2, 3, size, size) * white)
    model.eval()


def spread_scores(head: Any, bias: float) -> None:
    """Makes a few predictions pass the usual threshold, and most fail it, as in a trained detector."""
    for layer in head.modules():
        if isinstance(layer, torch.nn.Conv2d) and layer.bias is not None:
            torch.nn.init.normal_(layer.weight, std=2 / layer.in_channels**0.5)
            torch.nn.init.constant_(layer.bias, bias if layer.out_channels >= 80 else 1.0)


def export_classifier(architecture: str, path: Path, dynamo: bool = False) -> None:
    model = torchvision.models.get_model(architecture)
    condition(model, 224)
    example = (torch.rand(1, 3, 224, 224),)
    torch.onnx.export(model, example, path, input_names=["images"], dynamo=dynamo, external_data=False, verbose=False)


def export_ultralytics(architecture: str, path: Path, score_bias: float = -6.0, **options: Any) -> None:
    yolo = YOLO(f"{architecture}.yaml")
    spread_scores(yolo.model.model[-1], bias=score_bias)
    condition(yolo.model, 256)
    shutil.move(yolo.export(format="onnx", **options), path)


def export_rt_detr(path: Path) -> None:
    model = RTDETR("rtdetr-l.yaml")
    for layer in model.model.model[-1].modules():
        if isinstance(layer, torch.nn.Linear):
            torch.nn.init.normal_(layer.weight, std=1 / layer.in_features**0.5)
    for layer in model.model.model[-1].dec_score_head:
        torch.nn.init.constant_(layer.bias, -2)
    condition(model.model, 256)
    shutil.move(model.export(format="onnx", imgsz=256, simplify=False), path)


def export_older(make_head: Callable[[list[int]], Any], scale: str, size: int, path: Path, nms: bool = False) -> None:
    """YOLOv5's backbone and neck under one of the heads that the Ultralytics package no longer has."""
    model = DetectionModel(f"yolov5{scale}.yaml", verbose=False)
    original = model.model[-1]
    head = make_head([branch[0].conv.in_channels for branch in original.cv2])
    head.f, head.i = original.f, original.i
    model.model[-1] = head
    spread_scores(head, bias=-2.0)
    condition(model, 256, white=255.0 if isinstance(head, OffsetHead) else 1.0)
    example = (torch.rand(1, 3, size, size),)
    exported = WithNms(model).eval() if nms else model
    torch.onnx.export(exported, example, path, input_names=["images"], opset_version=12, dynamo=False)


def anchor_head(spelling: str) -> Callable[[list[int]], Any]:
    return partial(AnchorHead, spelling=spelling)


EXPORTS: dict[str, Callable[[Path], None]] = {
    "yolov5s": partial(export_older, anchor_head("split"), "s", 640),
    "yolo11n": partial(export_ultralytics, "yolo11n"),
    "resnet18": partial(export_classifier, "resnet18"),
    "mobilenet_v2": partial(export_classifier, "mobilenet_v2"),
    "yolov10n": partial(export_ultralytics, "yolov10n", nms=False),
    "yolo26n": partial(export_ultralytics, "yolo26n", nms=False),
    # Scores that round to 1 would tie, and ties decide which box suppresses which.
    "yolo11n-nms": partial(export_ultralytics, "yolo11n", score_bias=-13.0, nms=True),
    "resnet50": partial(export_classifier, "resnet50"),
    "mobilenet_v3_large": partial(export_classifier, "mobilenet_v3_large"),
    "mobilenet_v3_small": partial(export_classifier, "mobilenet_v3_small", dynamo=True),
    "efficientnet_b0": partial(export_classifier, "efficientnet_b0"),
    "shufflenet_v2": partial(export_classifier, "shufflenet_v2_x1_0"),
    "yolo26n-dense": partial(export_ultralytics, "yolo26n", imgsz=320),
    "yolo11n-dynamic": partial(export_ultralytics, "yolo11n", imgsz=320, dynamic=True, simplify=False),
    "yolov5nu-batch2": partial(export_ultralytics, "yolov5n", imgsz=(256, 320), batch=2, opset=12),
    "yolo11n-seg": partial(export_ultralytics, "yolo11n-seg", imgsz=320),
    "yolo11n-pose": partial(export_ultralytics, "yolo11n-pose", imgsz=320),
    "yolo11n-obb": partial(export_ultralytics, "yolo11n-obb", imgsz=320),
    "yolov5n-seg": partial(export_older, AnchorMaskHead, "n", 320),
    **{
        f"yolo{version}n-{task}{suffix}": partial(export_ultralytics, f"yolo{version}n-{task}", imgsz=320, **options)
        for version, suffix, options in (("26", "", {"nms": False}), ("11", "-nms", {"nms": True, "score_bias": -13.0}))
        for task in ("seg", "pose", "obb")
    },
    "yolo26n-agnostic": partial(export_ultralytics, "yolo26n", imgsz=320, nms=False, agnostic_nms=True),
    "detr-rt-ultralytics": export_rt_detr,
    "detr-rt": partial(export_transformer, "RTDetr"),
    "detr-d-fine": partial(export_transformer, "DFine"),
    "yolov5n-raw": partial(export_older, anchor_head("raw"), "n", 320),
    "yolov5n-in-place": partial(export_older, anchor_head("in place"), "n", 320),
    "yolov7-style-nms": partial(export_older, anchor_head("scaled"), "n", 320, nms=True),
    "yolox-style-decoded": partial(export_older, OffsetHead, "n", 320),
}


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    torch.set_num_threads(1)
    for name in sys.argv[2:] or EXPORTS:
        target = folder / f"{name}.onnx"
        if target.exists():
            continue
        print(f"exporting {name}", file=sys.stderr)
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            os.chdir(scratch)
            EXPORTS[name](Path(scratch, "export.onnx"))
            Path(scratch, "export.onnx").replace(target)
            os.chdir(folder)


if __name__ == "__main__":
    main()
