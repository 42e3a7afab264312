"""The quantised files that the engines run, and how well thimble's agree with float32. All of it is made once."""

import hashlib
import json
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from engines import CORPUS, EXPORTS, THIMBLE, input_port, output_of, thimble_output
from onnxruntime import quantization
from PIL import Image
from results import instruction_sets

CACHE = EXPORTS / "narrow"
PICTURES = sorted((CORPUS / "images" / "coco").glob("*.jpg"))
CALIBRATION, HELD_OUT = PICTURES[:24], PICTURES[24:]
COSINE_PICTURES = HELD_OUT[:8]
CLASSIFIER = "mobilenet_v2"

# The arguments of ONNX Runtime's quantiser, beyond 8-bit activations and a scale for each filter.
RECIPES: dict[str, dict[str, Any]] = {
    "QDQ throughout": {},
    "QOperator": {"quant_format": quantization.QuantFormat.QOperator},
    "QDQ on convolutions": {"op_types_to_quantize": ["Conv"]},
    "QDQ on convolutions' inputs": {
        "op_types_to_quantize": ["Conv"],
        "extra_options": {"OpTypesToExcludeOutputQuantization": ["Conv"], "QuantizeBias": False},
    },
}


@cache
def digest_of(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def cached(name: str, inputs: Iterable[object], make: Callable[[Path], object]) -> Path:
    """The file that `make` writes. It is made again when an input changes, or the content of one that is a path."""
    key = hashlib.sha256(
        b"".join(digest_of(each) if isinstance(each, Path) else repr(each).encode() for each in inputs)
    )
    path = CACHE / f"{key.hexdigest()[:12]}-{name}"
    if not path.exists():
        print(f"making {name}", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            make(Path(scratch, name))
            Path(scratch, name).replace(path)
    return path


def programs(command: str) -> list[Path]:
    """Those whose code decides what a command gives."""
    return [THIMBLE, *THIMBLE.parent.glob(f"libexec/thimble/thimble-{command}")]


def tensor_of(picture: Path, model: Path) -> Any:
    """The picture as the model's family is given it."""
    height, width = input_port(model)[1][2:]
    image = Image.open(picture).convert("RGB")
    if model.stem == CLASSIFIER:
        pixels = (np.asarray(image.resize((width, height))) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    else:
        scale = min(width / image.width, height / image.height)
        image = image.resize((int(image.width * scale), int(image.height * scale)))
        canvas = Image.new("RGB", (width, height), (114, 114, 114))
        canvas.paste(image, ((width - image.width) // 2, (height - image.height) // 2))
        pixels = np.asarray(canvas)[..., ::-1] if model.stem.startswith("yolox") else np.asarray(canvas) / 255
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[np.newaxis], np.float32)


def cosine(first: Any, second: Any) -> float:
    first, second = (np.ravel(tensor).astype(float) for tensor in (first, second))
    return float(first @ second / np.sqrt((first @ first) * (second @ second)))


def reference_output(model: Path, picture: Path) -> Any:
    """ONNX Runtime's."""

    def make(path: Path) -> None:
        session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        np.save(path, session.run(None, {input_port(model)[0]: tensor_of(picture, model)})[0])

    return np.load(cached(f"{model.stem}-output.npy", [model, picture], make))


def decoding_nodes(graph: Any) -> list[str]:
    """From the first Reshape of each head on. Coordinates and scores cannot share 8 bits, so they stay in float."""
    decoded: set[str] = set()
    names = []
    for node in graph.node:
        if node.op_type == "Reshape" or decoded.intersection(node.input):
            decoded.update(node.output)
            names.append(node.name)
    return names


class CalibrationReader(quantization.CalibrationDataReader):
    def __init__(self, model: Path) -> None:
        self.feeds = ({input_port(model)[0]: tensor_of(picture, model)} for picture in CALIBRATION)

    def get_next(self) -> Any:
        return next(self.feeds, None)


def quantise_with_onnxruntime(model: Path, recipe: str, path: Path) -> None:
    # A scale for each filter needs opset 13.
    source = onnx.load(model)
    if source.opset_import[0].version < 13:
        source = onnx.version_converter.convert_version(source, 13)
    folded = path.with_name("folded.onnx")
    # Arithmetic on shapes would otherwise stand between the nodes that an engine fuses.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folded)
    options.log_severity_level = 3
    onnxruntime.InferenceSession(source.SerializeToString(), options, providers=["CPUExecutionProvider"])
    quantization.quantize_static(
        folded,
        path,
        CalibrationReader(model),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        nodes_to_exclude=decoding_nodes(onnx.load(folded).graph),
        **RECIPES[recipe],
    )


def peers_file(model: Path, recipe: str) -> Path:
    inputs = model, RECIPES[recipe], onnxruntime.__version__
    return cached(f"{model.stem}-peers.onnx", inputs, partial(quantise_with_onnxruntime, model, recipe))


def thimbles_file(model: Path, weight_bits: int, ready_made: Path | None) -> Path | None:
    """Nothing, with a note, if `thimble quantize` refuses the model."""
    name = f"{model.stem}-int{weight_bits}.onnx"
    if ready_made is not None and (ready_made / name).exists():
        return ready_made / name
    command = THIMBLE, "quantize", model, *CALIBRATION, "--weight-bits", weight_bits
    try:
        return cached(name, [model, *programs("quantize")], lambda path: output_of(*command, "-o", path))
    except RuntimeError as failure:
        print(f"{name} is left out: {str(failure).partition('ended with ')[2]}", file=sys.stderr)
        return None


def agreement(original: Path, model: Path, options: tuple[str, ...]) -> float:
    """With float32, on pictures that played no part in calibration: mAP50-95, or a classifier's lowest cosine."""

    def measure() -> float:
        if original.stem != CLASSIFIER:
            report = output_of(THIMBLE, "val", "-m", model, *options, "--against", original, *HELD_OUT, "--json")
            return float(json.loads(report)["map50_95"])
        tensors = (tensor_of(picture, original) for picture in COSINE_PICTURES)
        return min(cosine(thimble_output(model, each, *options), thimble_output(original, each)) for each in tensors)

    inputs = original, model, options, len(HELD_OUT), instruction_sets(), *programs("val")
    name = f"{model.stem}{''.join(options)}-agreement.txt"
    return float(cached(name, inputs, lambda path: path.write_text(str(measure()))).read_text())
