"""Checks each model of the corpus, and single operators, against ONNX Runtime, and times the two in turns."""

import argparse
import re
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnx
import onnxruntime
from engines import BUS, CORPUS, THIMBLE, TOLERANCE, bench_thimble, output_of
from PIL import Image
from results import LATENCY
from single_operators import save_operators
from turns import StandingPeer, interleave

Tensors = dict[str, Any]

OPEN_SIDE = 640  # For an axis that the model leaves open, as in `thimble bench`.
HALF_TOLERANCE = 2e-2  # ONNX Runtime rounds a float16 model's values between operators, and thimble does not.
LEAST_COSINE = 0.98  # In a quantised model, one rounding that tips the other way moves all that follows it.
TAKE_BYTES = "yolox", "yunet", "retinaface", "nanodet", "road-seg"  # The others take values from 0 to 1.
# thimble is not quicker at these. It packs their weights in each run, and one thread takes all of a direction's steps.
TIMED_ONLY = "attention", "gru", "lstm"
TURN_MS = 60
TYPES: dict[str, Any] = {"float": np.float32, "float16": np.float16, "uint8": np.uint8, "int64": np.int64}


def open_peer(model: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def inputs_of(session: Any, white: float | None = None) -> Tensors:
    """Noise from 0 to 1 is what `thimble bench` times. Given the value of white, a picture is a photograph."""
    tensors = {}
    for port in session.get_inputs():
        shape = [size if isinstance(size, int) else OPEN_SIDE if axis else 1 for axis, size in enumerate(port.shape)]
        values = np.random.default_rng(0).random(shape)
        if white and len(shape) == 4 and 3 in (shape[1], shape[3]):
            height, width = shape[2:] if shape[1] == 3 else shape[1:3]
            pixels = np.asarray(Image.open(BUS).resize((width, height)))[None] / 255 * white
            values = pixels.transpose(0, 3, 1, 2) if shape[1] == 3 else pixels
        dtype = TYPES[port.type.removeprefix("tensor(").removesuffix(")")]
        values = {np.uint8: values * 255 / (white or 1), np.int64: np.full(shape, OPEN_SIDE)}.get(dtype, values)
        tensors[port.name] = np.ascontiguousarray(values, dtype)
    return tensors


def thimble_outputs(model: Path, inputs: Tensors, names: list[str]) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        options = []
        for index, (name, tensor) in enumerate(inputs.items()):
            np.save(f"{folder}/{index}.npy", tensor)
            options += ["-i", f"{name}={folder}/{index}.npy"]
        output_of(THIMBLE, "run", model, *options, "-o", f"{folder}/out", "--threads", 1)
        files = {re.sub(r"\W", "_", path.stem): path for path in Path(folder, "out").iterdir()}
        return [np.load(files[re.sub(r"\W", "_", name)]) for name in names]


def fields_of(tensor: Any) -> list[Any]:
    """A dense head's boxes apart from its scores, which they would drown."""
    if tensor.ndim == 3 and 4 < min(tensor.shape[1:]) < max(tensor.shape[1:]) / 10:
        return np.split(tensor.astype(float), [4], 1 if tensor.shape[1] < tensor.shape[2] else 2)
    return [tensor.astype(float)]


def agreement(model: Path, session: Any) -> tuple[bool, str]:
    inputs = inputs_of(session, 255 if model.stem.startswith(TAKE_BYTES) else 1)
    theirs = session.run(None, inputs)
    if not all(each.size for each in theirs):
        return False, "nothing to compare"
    ours = thimble_outputs(model, inputs, [port.name for port in session.get_outputs()])
    if [each.shape for each in ours] != [each.shape for each in theirs]:
        return False, "other shapes"
    pairs = [pair for a, b in zip(ours, theirs, strict=True) for pair in zip(fields_of(a), fields_of(b), strict=True)]
    if any("Quantize" in node.op_type for node in onnx.load(model).graph.node):
        cosine = np.min([np.vdot(a, b) / np.sqrt(np.vdot(a, a) * np.vdot(b, b)) for a, b in pairs])
        return bool(cosine >= LEAST_COSINE), f"cosine {cosine:.4f}"
    error = np.max([np.abs(a - b).max() / np.abs(b).max(initial=1e-30) for a, b in pairs])
    return bool(error <= (HALF_TOLERANCE if theirs[0].dtype == np.float16 else TOLERANCE)), f"{error:.0e}"


def time_both(model: Path, inputs: Tensors, threads: int, rounds: int, key: str) -> list[list[float]]:
    """thimble's milliseconds in each round, and the peer's."""
    first = next(iter(inputs.values())).shape
    is_open = any(axis.dim_value <= 0 for axis in onnx.load(model).graph.input[0].type.tensor_type.shape.dim[2:])
    size = ["--imgsz", f"{first[2]}x{first[3]}"] if is_open and len(first) == 4 else []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(folder / "inputs.npz", **inputs)
        with closing(
            StandingPeer("onnxruntime", model, folder / "inputs.npz", threads, folder / "out.npy", {})
        ) as peer:
            peer.reply()
            runs = int(np.clip(TURN_MS / peer.take_turn(1)[key], 3, 200))
            contestants = {
                "thimble": lambda: bench_thimble(model, threads, runs, *size)[key],
                "onnxruntime": lambda: peer.take_turn(runs)[key],
            }
            return list(interleave(contestants, rounds).values())


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/corpus", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only the models whose names hold one of these")
    parser.add_argument("--threads", nargs="*", type=int, default=[1, 2], metavar="N", help="none: only the answers")
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="turns for each engine")
    parser.add_argument("--fastest", action="store_true", help="compare the fastest runs, for a machine that is busy")
    return parser.parse_args()


def report(model: Path, options: argparse.Namespace) -> bool:
    """Prints the model's row, and says whether it passed."""
    session = open_peer(model)
    passed, difference = agreement(model, session)
    cells = [model.stem, difference + ("" if passed else " DIFFERS")]
    typical, key = (min, "latency_ms_min") if options.fastest else (median, LATENCY)
    for threads in options.threads:
        ours, theirs = time_both(model, inputs_of(session), threads, options.rounds, key)
        ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
        ratio = min(ours) / min(theirs) if options.fastest else median(ratios)
        cells += [f"{typical(ours):.3g}", f"{typical(theirs):.3g}"]
        cells += [f"**{ratio:.2f}** ({min(ratios):.2f} to {max(ratios):.2f})" + (" SLOWER" if ratio > 1 else "")]
        passed &= ratio <= 1 or model.stem in TIMED_ONLY
    print("|", " | ".join(cells), "|", flush=True)
    return passed


def main() -> int:
    options = parse_options()
    onnxruntime.disable_telemetry_events()
    columns = "".join(f" thimble on {threads}, ms | ONNX Runtime, ms | Ratio |" for threads in options.threads)
    print(f"| Model | Difference |{columns}\n|---|--:|" + "--:|" * 3 * len(options.threads))
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for model in [*sorted((CORPUS / "models").rglob("*.onnx")), *save_operators(Path(folder))]:
            if options.names and not any(name in model.stem for name in options.names):
                continue
            try:
                failures += not report(model, options)
            except RuntimeError as failure:
                print(f"{model.stem}: {failure}", file=sys.stderr)
                failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
