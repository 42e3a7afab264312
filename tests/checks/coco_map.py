"""Scores every COCO detector of the corpus with pycocotools, against the figures that ONNX Runtime gave.

`thimble val` must give the same scores.

usage: coco_map.py [MODEL...]
"""

import contextlib
import io
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from product import CORPUS, THIMBLE, Tally, detect
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

TOLERANCE = 0.003
VAL_TOLERANCE = 0.001  # `detect` prints its boxes rounded.
QUANTISED_TOLERANCE = 0.01  # Rounding differences grow through a quantised network.


def mean_average_precision(pictures: list[Any]) -> tuple[float, float]:
    """mAP50 and mAP50-95."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(CORPUS / "labels" / "instances.json")
        ids = {Path(image["file_name"]).name: image["id"] for image in truth.dataset["images"]}
        results = [
            {
                "image_id": ids[Path(picture["source"]).name],
                "category_id": truth.dataset["categories"][found["class"]]["id"],
                "bbox": [x1, y1, x2 - x1, y2 - y1],
                "score": found["score"],
            }
            for picture in pictures
            for found in picture["detections"]
            for x1, y1, x2, y2 in [found["box"]]
        ]
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return float(evaluation.stats[1]), float(evaluation.stats[0])


def main() -> int:
    tally = Tally()
    for path in sorted((CORPUS / "references").glob("*.json")):
        reference = json.loads(path.read_text())
        if "map" not in reference or (sys.argv[1:] and path.stem not in sys.argv[1:]):
            continue
        settings, expected = reference["settings"], reference["map"]
        options = ["--conf", expected["conf"], "--iou", expected["iou"]]
        options += ["--imgsz", f"{settings['height']}x{settings['width']}"]
        tolerance = QUANTISED_TOLERANCE if "int8" in path.stem else TOLERANCE
        for rule, flags in (("best_class", []), ("multi_label", ["--multi-label"])):
            pictures = detect(CORPUS / reference["model"], *options, *flags, CORPUS / "images" / "coco")
            map50, map50_95 = mean_average_precision(pictures)
            wanted = expected[rule]
            finding = f"mAP50 {map50:.4f} ({wanted['mAP50']:.4f}), mAP50-95 {map50_95:.4f} ({wanted['mAP50-95']:.4f})"
            tally.check(abs(map50_95 - wanted["mAP50-95"]) <= tolerance, f"{path.stem}, {rule}", finding)
            if flags:
                continue
            words = ["val", "-m", CORPUS / reference["model"], *options, CORPUS / "labels/instances.json", "--json"]
            own = json.loads(subprocess.check_output([THIMBLE, *map(str, words)]))
            is_same = max(abs(own["map50"] - map50), abs(own["map50_95"] - map50_95)) <= VAL_TOLERANCE
            tally.check(is_same, f"{path.stem}, by val", f"mAP50 {own['map50']:.4f}, mAP50-95 {own['map50_95']:.4f}")
    return tally.close()


if __name__ == "__main__":
    sys.exit(main())
