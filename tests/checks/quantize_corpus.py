"""Quantises the corpus's detectors on its first 24 COCO pictures, and scores them on the others.

Each file must agree with its original, and its boxes in ONNX Runtime with those in thimble.

usage: quantize_corpus.py [MODEL...]
"""

import contextlib
import io
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from PIL import Image, ImageOps
from product import CORPUS, THIMBLE, Tally, detect
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

CALIBRATION_PICTURES = 24
# The head, and the least agreement with 8-bit weights.
MODELS = {"yolov5n": ("yolov5", 0.93), "yolov8n": ("yolov8", 0.96), "yolox-nano": ("yolox", 0.90)}
MOST_LOSS_OF_7_BITS = 0.03
LEAST_AGREEMENT_OF_RUNTIMES = 0.95
THRESHOLDS = ["--conf", "0.001", "--iou", "0.6"]


def command(*words: object) -> Any:
    return json.loads(subprocess.check_output([THIMBLE, *map(str, words), "--json"]))


def save_constant_model(path: Path, shape: list[int], output: NDArray[Any]) -> None:
    """Whatever the picture, it gives `output`. So thimble decodes and suppresses what another runtime computed."""
    nodes = [
        helper.make_node("ReduceMax", ["images"], ["brightest"], keepdims=0),
        helper.make_node("Sub", ["brightest", "brightest"], ["zero"]),
        helper.make_node("Add", ["given", "zero"], ["output"]),
    ]
    images = helper.make_tensor_value_info("images", TensorProto.FLOAT, shape)
    result = helper.make_tensor_value_info("output", TensorProto.FLOAT, output.shape)
    graph = helper.make_graph(nodes, "constant", [images], [result], [numpy_helper.from_array(output, "given")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), path)


def as_coco(pictures: list[Any], least_score: float) -> list[Any]:
    return [
        {"image_id": number, "category_id": found["class"], "score": found["score"], "iscrowd": 0}
        | {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)}
        for number, picture in enumerate(pictures)
        for found in picture["detections"]
        for x1, y1, x2, y2 in [found["box"]]
        if found["score"] > least_score
    ]


def agreement(pictures: list[Any], labelled: list[Any]) -> float:
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": number} for number in range(len(pictures))],
        "categories": [{"id": number} for number in range(80)],
        "annotations": [each | {"id": number} for number, each in enumerate(as_coco(labelled, 0.25), 1)],
    }
    with contextlib.redirect_stdout(io.StringIO()):
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(as_coco(pictures, 0)), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return float(evaluation.stats[0])


def agreement_of_runtimes(model: Path, head: str, pictures: list[Path], folder: Path) -> float:
    """Both get pictures of the input's own size, and so the same tensor."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options)
    (port,) = session.get_inputs()
    fitted = [folder / f"{number}.png" for number in range(len(pictures))]
    theirs = []
    for source, path in zip(pictures, fitted, strict=True):
        picture = ImageOps.pad(Image.open(source).convert("RGB"), port.shape[:1:-1], color=(114, 114, 114))
        picture.save(path, compress_level=0)
        planes = np.asarray(picture, np.float32).transpose(2, 0, 1)[np.newaxis]
        tensor = np.ascontiguousarray(planes[:, ::-1] if head == "yolox" else planes / 255)
        save_constant_model(folder / "constant.onnx", port.shape, session.run(None, {port.name: tensor})[0])
        theirs += detect(folder / "constant.onnx", "--head", head, *THRESHOLDS, path)
    return agreement(theirs, detect(model, *THRESHOLDS, *fitted))


def main() -> int:
    tally = Tally()
    pictures = sorted((CORPUS / "images" / "coco").glob("*.jpg"))
    calibration, others = pictures[:CALIBRATION_PICTURES], pictures[CALIBRATION_PICTURES:]
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or MODELS:
            head, least = MODELS[name]
            original = CORPUS / "models" / f"{name}.onnx"
            for bits in 8, 7:
                small = Path(folder) / f"{name}-{bits}.onnx"
                start = time.monotonic()
                made = command("quantize", original, *calibration, "-o", small, "--weight-bits", bits)
                seconds = time.monotonic() - start
                onnx.checker.check_model(small, full_check=True)
                score = command("val", "-m", small, "--against", original, *others)["map50_95"]
                finding = f"{score:.3f}; {made['agreement']:.3f} on those kept aside; in float: {made['float_layers']}"
                finding += f"; {made['file_bytes']} bytes; {seconds:.0f} s"
                tally.check(score >= least - (8 - bits) * MOST_LOSS_OF_7_BITS, f"{name}, {bits} bits", finding)
                if bits == 8:
                    score = agreement_of_runtimes(small, head, others, Path(folder))
                    tally.check(score >= LEAST_AGREEMENT_OF_RUNTIMES, f"{name}, in ONNX Runtime", f"{score:.3f}")
    return tally.close()


if __name__ == "__main__":
    sys.exit(main())
