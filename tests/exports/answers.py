"""Writes what Ultralytics' own predictor makes of each of its exports that has masks, key points or rotated boxes.

usage: answers.py FOLDER
"""

import os
import sys
from pathlib import Path

os.environ.update(YOLO_AUTOINSTALL="false", YOLO_OFFLINE="true", YOLO_VERBOSE="false")

import numpy as np
from PIL import Image
from ultralytics import YOLO

TASKS = {"seg": "segment", "pose": "pose", "obb": "obb"}
CONFIDENCE, IOU, BEST = 0.3, 0.45, 50


def write_answers(model: Path, task: str, picture: Path) -> None:
    options = {"conf": CONFIDENCE, "iou": IOU, "max_det": BEST, "imgsz": 320, "retina_masks": True}
    [result] = YOLO(model, task=task)(picture, **options)
    found = result.obb if task == "obb" else result.boxes
    answers = {"scores": found.conf, "classes": found.cls}
    answers |= {"corners": found.xyxyxyxy} if task == "obb" else {"boxes": found.xyxy}
    if task != "obb":
        answers |= {"masks": result.masks.data} if task == "segment" else {"keypoints": result.keypoints.data}
    np.savez_compressed(model.with_suffix(".npz"), thresholds=[CONFIDENCE, IOU, BEST], **answers)


def main() -> None:
    folder = Path(sys.argv[1])
    picture = folder / "answered.png"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (288, 320, 3), np.uint8)).save(picture)
    for suffix, task in TASKS.items():
        for model in folder.glob(f"yolo[12]*-{suffix}*.onnx"):
            write_answers(model, task, picture)


if __name__ == "__main__":
    main()
