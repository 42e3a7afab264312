"""Compares thimble with ONNX Runtime on the files of scripts/make-exports: tensors by `run`, boxes by `detect`.

Masks, key points and rotated boxes are compared with the answers of Ultralytics' own predictor.

usage: compare_exports.py FOLDER [NAME...]
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from PIL import Image
from product import Tally, ThimbleError, detect, thimble

TOLERANCE = 1e-3
CLASSES = 80
COEFFICIENTS = 32
CHOSEN_ROWS = 300
DYNAMIC_SHAPE = (1, 3, 384, 640)
THRESHOLD = 0.3
BEST = 50  # Random weights can put thousands of predictions above the threshold.
STOCK_ANCHORS = (((10, 13), (16, 30), (33, 23)), ((30, 61), (62, 45), (59, 119)), ((116, 90), (156, 198), (373, 326)))


def error_of_tensor(ours: Any, theirs: Any) -> float:
    """The largest error as a share of the largest value. Boxes count apart, so that they hide no error in scores."""
    if ours.shape != theirs.shape:
        return np.inf
    parts = [(ours, theirs)]
    if theirs.ndim == 3 and theirs.shape[2] != 4:
        axis = 1 if theirs.shape[1] < theirs.shape[2] else 2
        parts = list(zip(np.split(ours, [4], axis), np.split(theirs, [4], axis), strict=True))
    return float(np.max([np.abs(a - b).max() / np.abs(b).max() for a, b in parts]))


def error_of_selection(ours: Any, theirs: Any) -> float:
    """The same for rows chosen by score, where near ties may change places and the last row may be another."""
    if ours.shape != theirs.shape:
        return np.inf
    ours, theirs = ours.reshape(-1, ours.shape[-1]), theirs.reshape(-1, theirs.shape[-1])
    theirs = theirs[theirs[:, 4] != 0]  # Such rows only fill the tensor.
    scale = np.maximum(np.abs(theirs).max(0), 1e-9)
    return float((np.abs(theirs[:-1, None] - ours[None]) / scale).max(2).min(1).max())


def decode_raw_level(logits: Any, level: int) -> Any:
    values = 1 / (1 + np.exp(-logits[0]))
    cells = np.stack(np.meshgrid(np.arange(values.shape[2]), np.arange(values.shape[1])), -1)
    values[..., :2] = (values[..., :2] * 2 - 0.5 + cells) * (8 << level)
    values[..., 2:4] = (values[..., 2:4] * 2) ** 2 * np.array(STOCK_ANCHORS[level])[:, None, None]
    return values.reshape(-1, values.shape[-1])


def predictions(outputs: list[Any]) -> Any:
    """Rows of x1, y1, x2, y2, score and class, read from the first picture's outputs as each project documents."""
    first = outputs[0]
    if outputs[-1].shape[-1] == 4:
        scores = 1 / (1 + np.exp(-first[0]))
        return np.column_stack((outputs[1][0], scores.max(1), scores.argmax(1)))
    if first.shape[-1] == 7:
        return first[:, [1, 2, 3, 4, 6, 5]]
    if first.shape[-2] == CHOSEN_ROWS:
        return first[0, :, :6]
    if first.shape[-1] in (5 + CLASSES, 5 + CLASSES + COEFFICIENTS):
        rows = np.vstack([decode_raw_level(x, i) for i, x in enumerate(outputs)]) if first.ndim == 5 else first[0]
        scores = rows[:, 5 : 5 + CLASSES] * rows[:, 4:5]
    else:
        rows = first[0].T
        scores = rows[:, 4 : 4 + CLASSES]
    corners = rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2
    return np.column_stack((*corners, scores.max(1), scores.argmax(1)))


def shape_error(found: dict[str, Any], answers: Any, index: int) -> float:
    """In pixels, or for a mask as the share of the union that only one has."""
    if "corners" in answers:
        # Ultralytics may start at another corner.
        return float(np.abs(answers["corners"][index][:, None] - np.array(found["corners"])).max(2).min(1).max())
    if np.abs(answers["boxes"][index] - found["box"]).max() > 0.2:
        return np.inf
    if "keypoints" in answers:
        return float(np.abs(answers["keypoints"][index] - found["keypoints"]).max())
    counts, theirs = found["mask"]["counts"], answers["masks"][index].astype(bool)
    ours = np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(found["mask"]["size"], order="F")
    return float((ours ^ theirs).sum() / max((ours | theirs).sum(), 1))


class Export:
    def __init__(self, path: Path, scratch: Path) -> None:
        self.path = path
        self.scratch = scratch
        self.session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        self.input = self.session.get_inputs()[0]
        self.shape = self.input.shape if all(isinstance(n, int) for n in self.input.shape) else DYNAMIC_SHAPE
        batch, _, height, width = self.shape
        self.pixels = np.random.default_rng(0).integers(0, 256, (batch, height, width, 3), np.uint8)
        self.picture = scratch / "noise.png"
        Image.fromarray(self.pixels[0]).save(self.picture)

    def tensor(self) -> Any:
        planes = self.pixels.transpose(0, 3, 1, 2).astype(np.float32)
        return np.ascontiguousarray(planes[:, ::-1] if "yolox" in self.path.stem else planes / 255)

    def expected(self) -> Any:
        return self.session.run(None, {self.input.name: self.tensor()})

    def check_tensors(self) -> tuple[bool, str]:
        np.save(self.scratch / "input.npy", self.tensor())
        folder = self.scratch / self.path.stem
        thimble("run", self.path, "--input", f"{self.input.name}={self.scratch / 'input.npy'}", "--output", folder)
        errors = []
        for port, theirs in zip(self.session.get_outputs(), self.expected(), strict=True):
            is_chosen = theirs.shape[-1] == 7 or theirs.shape[-2] == CHOSEN_ROWS
            compare = error_of_selection if is_chosen else error_of_tensor
            errors.append(compare(np.load(folder / f"{port.name}.npy"), theirs))
        return bool(np.max(errors) <= TOLERANCE), f"relative error {np.max(errors):.1e}"

    def check_boxes(self) -> tuple[bool, str]:
        """With a picture of the input's own size and no suppression, the boxes are the best predictions."""
        _, _, height, width = self.shape
        options = "--conf", THRESHOLD, "--iou", 1, "--max-det", BEST + 5, "--imgsz", f"{height}x{width}"
        [result] = detect(self.path, *options, self.picture)
        ours = np.array([[*found["box"], found["score"], found["class"]] for found in result["detections"]])

        theirs = predictions(self.expected())
        if self.path.stem.startswith("detr"):
            centres, sizes = theirs[:, :2] * [width, height], theirs[:, 2:4] * [width, height]
            theirs[:, :4] = np.hstack((centres - sizes / 2, centres + sizes / 2))
        theirs = theirs[np.argsort(-theirs[:, 4], kind="stable")[:BEST]]
        theirs = theirs[theirs[:, 4] > THRESHOLD + TOLERANCE]
        theirs[:, :4] = theirs[:, :4].clip(0, [width, height, width, height])
        is_close = np.abs(theirs[:, None] - ours.reshape(1, -1, 6)) <= [0.2, 0.2, 0.2, 0.2, TOLERANCE, 0]
        matched = int(is_close.all(2).any(1).sum())
        return 0 < matched == len(theirs) >= len(ours) - 6, f"{matched} of {len(theirs)} boxes, among {len(ours)}"

    def check_shapes(self) -> tuple[bool, str]:
        answers = dict(np.load(self.path.with_suffix(".npz")))
        confidence, iou, best = answers["thresholds"]
        options = "--conf", confidence, "--iou", iou, "--max-det", int(best)
        [result] = detect(self.path, *options, self.path.with_name("answered.png"))
        errors = []
        for index, (score, number) in enumerate(zip(answers["scores"], answers["classes"], strict=True)):
            alike = [one for one in result["detections"] if one["class"] == number and abs(one["score"] - score) < 1e-3]
            errors.append(min((shape_error(one, answers, index) for one in alike), default=np.inf))
        # Ultralytics leaves out an object whose mask is empty.
        ours = [one for one in result["detections"] if "mask" not in one or len(one["mask"]["counts"]) > 1]
        count = f"{len(ours)} objects for {len(errors)}"
        if not 0 < len(errors) == len(ours):
            return False, count
        if "masks" in answers:
            return bool(np.mean(errors) <= 0.03), f"{count}, mean IoU {1 - np.mean(errors):.4f}"
        return max(errors) <= 0.2, f"{count}, within {max(errors):.2f} pixels"

    def check_refusal(self) -> tuple[bool, str]:
        try:
            detect(self.path, self.picture)
        except ThimbleError as error:
            return "thimble run" in str(error), "refused"
        return False, "taken for a detector"


def main() -> int:
    onnxruntime.disable_telemetry_events()
    folder, names = Path(sys.argv[1]), sys.argv[2:]
    tally = Tally()
    with tempfile.TemporaryDirectory() as scratch:
        for path in [folder / f"{name}.onnx" for name in names] or sorted(folder.glob("*.onnx")):
            export = Export(path, Path(scratch))
            checks = {"run": export.check_tensors}
            if not path.stem.startswith(("yolo", "detr")):
                checks["detect"] = export.check_refusal
            elif "obb" not in path.stem:
                checks["detect"] = export.check_boxes
            if path.with_suffix(".npz").exists():
                checks["shapes"] = export.check_shapes
            for command, check in checks.items():
                try:
                    holds, finding = check()
                except ThimbleError as error:
                    holds, finding = False, str(error)
                tally.check(holds, f"{path.stem}, {command}", finding)
    return tally.close()


if __name__ == "__main__":
    sys.exit(main())
