"""Compares `thimble run` with ONNX Runtime on single operators with seeded random shapes and attributes.

ONNX's node tests try each attribute about once; this tries them together. Where ONNX Runtime disagrees, ONNX's own
reference implementation decides.

usage: compare_operators.py [CASES_PER_OPERATOR]
"""

import random
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors
from product import Tally, ThimbleError, thimble

OPSET = 21
ATTENTION_OPSET = 23  # ONNX Runtime lacks RoiAlign from 22 on.
TOLERANCE = 2e-5
REFUSALS = (runtime_errors.Fail, runtime_errors.InvalidArgument, runtime_errors.RuntimeException)

dice = random.Random(1)
numbers = np.random.default_rng(1)


@dataclass
class Case:
    """The first operand is the model's input, and the others are constants or None."""

    op: str
    operands: list[Any]
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1

    def __str__(self) -> str:
        shown = [x if x is None else x.tolist() if x.size <= 8 else x.shape for x in self.operands[1:]]
        return f"{self.op} {self.operands[0].shape} {shown} {self.attributes}"


def some(count: int, least: int, most: int) -> list[int]:
    return [dice.randint(least, most) for _ in range(count)]


def floats(*shape: int) -> Any:
    return numbers.uniform(-1, 1, shape).astype(np.float32)


def any_tensor() -> Any:
    return floats(*some(dice.randint(1, 4), 1, 7))


def any_axis(tensor: Any) -> int:
    return dice.randrange(-tensor.ndim, tensor.ndim)


def window(kernel: list[int]) -> dict[str, Any]:
    attributes: dict[str, Any] = {"kernel_shape": kernel, "strides": some(len(kernel), 1, 3)}
    if dice.random() < 0.25:
        # ONNX Runtime lets automatic padding go negative when the stride exceeds the window.
        attributes["strides"] = [min(pair) for pair in zip(attributes["strides"], kernel, strict=True)]
        return attributes | {"auto_pad": dice.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    return attributes | {"pads": [dice.randrange(k) for k in kernel * 2], "dilations": some(len(kernel), 1, 2)}


def convolution() -> Case:
    kernel, groups, (inputs, outputs) = some(dice.randint(1, 3), 1, 4), dice.randint(1, 3), some(2, 1, 4)
    image = floats(dice.randint(1, 2), groups * inputs, *some(len(kernel), 7, 11))
    attributes = window(kernel)
    attributes["group"] = groups
    if dice.random() < 0.5:
        return Case("Conv", [image, floats(groups * outputs, inputs, *kernel), floats(groups * outputs)], attributes)
    if "auto_pad" not in attributes:
        attributes["output_padding"] = [dice.randrange(stride) for stride in attributes["strides"]]
    return Case(
        "ConvTranspose", [image, floats(groups * inputs, outputs, *kernel), floats(groups * outputs)], attributes
    )


def pool() -> Case:
    kernel = some(dice.randint(1, 3), 1, 4)
    image, attributes = floats(*some(2, 1, 3), *some(len(kernel), 7, 11)), window(kernel)
    attributes["ceil_mode"] = dice.randint(0, "pads" in attributes)
    if dice.random() < 0.5:
        return Case("MaxPool", [image], attributes | {"storage_order": dice.randint(0, 1)}, dice.randint(1, 2))
    attributes["count_include_pad"] = dice.randint(0, 1)
    if attributes["ceil_mode"] and attributes["count_include_pad"]:
        # With uneven pads, ONNX Runtime and the reference disagree here. thimble divides as PyTorch does.
        attributes["pads"] = [min(kernel) - 1] * 2 * len(kernel)
    return Case("AveragePool", [image], attributes)


def resize() -> Case:
    image, mode = floats(*some(2, 1, 3), *some(2, 2, 12)), dice.choice(["nearest", "linear", "cubic"])
    mapping = dice.choice(["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric", "align_corners"])
    attributes: dict[str, Any] = {"mode": mode, "coordinate_transformation_mode": mapping}
    if mode == "nearest":
        attributes["nearest_mode"] = dice.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
    elif mapping == "half_pixel":
        attributes["antialias"] = dice.randint(0, 1)
    if mode == "cubic":
        attributes |= {"exclude_outside": dice.randint(0, 1), "cubic_coeff_a": dice.choice([-0.5, -0.75])}
    if dice.random() < 0.5:
        return Case("Resize", [image, None, None, np.array([*image.shape[:2], *some(2, 1, 20)])], attributes)
    scales = [1, 1, *dice.choices([0.5, 0.75, 1, 1.5, 2, 3, 4], k=2)]
    return Case("Resize", [image, None, np.array(scales, np.float32)], attributes)


def pad() -> Case:
    tensor = floats(*some(dice.randint(1, 4), 5, 8))
    mode = dice.choice(["constant", "reflect", "edge", "wrap"])
    pads = np.array(some(2 * tensor.ndim, 0 if mode == "wrap" else -1, 2))
    return Case("Pad", [tensor, pads, floats()], {"mode": mode})


def cut() -> Case:
    tensor = any_tensor()
    axes = dice.sample(range(-tensor.ndim, 0), dice.randint(1, tensor.ndim))
    lists = some(len(axes), -9, 9), some(len(axes), -9, 9), axes, dice.choices([-2, -1, 1, 1, 2, 3], k=len(axes))
    return Case("Slice", [tensor, *map(np.array, lists)])


def reduction() -> Case:
    tensor = any_tensor()
    attributes = {"keepdims": dice.randint(0, 1)}
    if dice.random() < 0.3:
        attributes |= {"axis": any_axis(tensor), "select_last_index": dice.randint(0, 1)}
        return Case(dice.choice(["ArgMax", "ArgMin"]), [np.round(3 * tensor)], attributes)
    kind = dice.choice(["L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"])
    axes = dice.sample(range(tensor.ndim), dice.randint(1, tensor.ndim))
    return Case(f"Reduce{kind}", [tensor, np.array(axes)], attributes)


def along_an_axis() -> Case:
    tensor = any_tensor()
    axis = any_axis(tensor)
    extent = tensor.shape[axis]
    indices = numbers.integers(-extent, extent, tensor.shape)
    reducing = {"axis": axis, "reduction": dice.choice(["add", "mul", "max", "min"])}
    count = np.array([dice.randint(1, extent)])
    return dice.choice(
        [
            Case(dice.choice(["Softmax", "LogSoftmax"]), [9 * tensor], {"axis": axis}),
            Case("TopK", [np.round(3 * tensor), count], {"axis": axis, "largest": dice.randint(0, 1)}, 2),
            Case("Gather", [tensor, numbers.integers(-extent, extent, some(dice.randint(0, 2), 1, 3))], {"axis": axis}),
            Case("GatherElements", [tensor, indices], {"axis": axis}),
            Case("ScatterElements", [tensor, indices, floats(*tensor.shape)], reducing),
        ]
    )


def broadcasting() -> Case:
    shape = some(dice.randint(0, 3), 1, 4)
    left, right = ([dice.choice([1, n]) for n in shape[dice.randint(0, len(shape)) :]] for _ in range(2))
    rows, depth, columns = some(3, 1, 20)
    if dice.random() < 0.4:
        return Case("MatMul", [floats(*left, rows, depth), floats(*right, depth, columns)])
    op = dice.choice(["Add", "Sub", "Mul", "Max", "Min", "Greater"])
    return Case(op, [floats(*left, dice.choice([1, columns])), floats(*right, dice.choice([1, columns]))])


def suppression() -> Case:
    batch, classes, count = dice.randint(1, 2), dice.randint(1, 3), dice.randint(1, 60)
    limits = np.array([dice.choice([1, 5, 2**62])]), np.abs(floats(1)), floats(1)
    operands = [np.abs(floats(batch, count, 4)), np.round(floats(batch, classes, count), 1), *limits]
    return Case("NonMaxSuppression", operands, {"center_point_box": dice.randint(0, 1)})


def sampling() -> Case:
    image = floats(2, 3, *some(2, 2, 9))
    if dice.random() < 0.3:
        corners = 5 * np.abs(floats(4, 4)).reshape(4, 2, 2).cumsum(1).reshape(4, 4) - 1
        attributes: dict[str, Any] = {"output_height": 2, "output_width": 3, "sampling_ratio": dice.randint(0, 2)}
        attributes["coordinate_transformation_mode"] = dice.choice(["half_pixel", "output_half_pixel"])
        return Case("RoiAlign", [image, corners, np.array([0, 1, 1, 0])], attributes)
    attributes = {"mode": dice.choice(["linear", "nearest", "cubic"]), "align_corners": dice.randint(0, 1)}
    attributes["padding_mode"] = dice.choice(["zeros", "border", "reflection"])
    return Case("GridSample", [image, 1.7 * floats(2, 4, 5, 2)], attributes)


def channel_multiplier() -> Case:
    kernel, groups = some(2, 1, 5), dice.randint(2, 40)
    outputs = groups * dice.choice([1, 2, 3, 4, 8, 15, 16])
    operands = [floats(dice.randint(1, 2), groups, *some(2, 9, 20)), floats(outputs, 1, *kernel), floats(outputs)]
    return Case("Conv", operands, window(kernel) | {"group": groups})


def recurrent() -> Case:
    op, gates, functions = dice.choice([("LSTM", 4, 3), ("GRU", 3, 2), ("RNN", 1, 1)])
    steps, batch, inputs, hidden = dice.randint(1, 9), dice.randint(1, 10), dice.randint(1, 20), dice.randint(1, 40)
    direction = dice.choice(["forward", "reverse", "bidirectional"])
    ways = 2 if direction == "bidirectional" else 1
    attributes: dict[str, Any] = {"hidden_size": hidden, "direction": direction}
    optional = [
        floats(ways, 2 * gates * hidden),
        np.array(some(batch, 1, steps), np.int32),
        floats(ways, batch, hidden),
    ]
    if op == "LSTM":
        optional += [floats(ways, batch, hidden), floats(ways, 3 * hidden)]
        attributes["input_forget"] = dice.randint(0, 1)
    if op == "GRU":
        attributes["linear_before_reset"] = dice.randint(0, 1)
    if dice.random() < 0.3:
        attributes["clip"] = 0.8
    if dice.random() < 0.3:
        attributes["activations"] = dice.choices(["Sigmoid", "Tanh", "Softsign"], k=ways * functions)
    weights = [floats(ways, gates * hidden, size) / size**0.5 for size in (inputs, hidden)]
    operands = [floats(steps, batch, inputs), *weights, *(dice.choice([each, None]) for each in optional)]
    return Case(op, operands, attributes, dice.randint(1, 3 if op == "LSTM" else 2))


def attention() -> Case:
    batch, shared, sharing = some(3, 1, 3)
    (queries, keys), (size, value_size) = some(2, 1, 60), some(2, 1, 20)
    heads = shared * sharing
    operands = [
        floats(batch, heads, queries, size),
        *(floats(batch, shared, keys, each) for each in (size, value_size)),
    ]
    attributes: dict[str, Any] = dice.choice([{}, {"scale": 0.7}, {"softcap": 0.5}, {"is_causal": 1}])
    if dice.random() < 0.5:
        operands = [np.ascontiguousarray(x.swapaxes(1, 2).reshape(batch, x.shape[2], -1)) for x in operands]
        attributes |= {"q_num_heads": heads, "kv_num_heads": shared}
    mask = floats(*[dice.choice([1, batch]), dice.choice([1, heads])][dice.randint(0, 2) :], queries, keys)
    return Case("Attention", [*operands, dice.choice([None, mask, mask > -0.8])], attributes)


def affine_grid() -> Case:
    batch, axes = dice.randint(1, 3), dice.randint(2, 3)
    size = np.array([batch, 1, *some(axes, 2, 9)])
    return Case("AffineGrid", [floats(batch, axes, axes + 1), size], {"align_corners": dice.randint(0, 1)})


def model_of(case: Case) -> bytes:
    names = ["" if operand is None else f"in{i}" for i, operand in enumerate(case.operands)]
    results = [f"out{i}" for i in range(case.outputs)]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(case.op, names, results, **case.attributes)],
        "case",
        [onnx.helper.make_tensor_value_info("in0", onnx.TensorProto.FLOAT, case.operands[0].shape)],
        [onnx.helper.make_empty_tensor_value_info(name) for name in results],
        [onnx.numpy_helper.from_array(x, name) for x, name in zip(case.operands[1:], names[1:], strict=True) if name],
    )
    opset = onnx.helper.make_opsetid("", ATTENTION_OPSET if case.op == "Attention" else OPSET)
    model = onnx.helper.make_model(graph, ir_version=10, opset_imports=[opset])
    return bytes(model.SerializeToString())


def peer_results(case: Case) -> Any:
    """None if ONNX Runtime refuses the case."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(model_of(case), options).run(None, {"in0": case.operands[0]})
    except REFUSALS:
        return None


def reference_results(case: Case) -> Any:
    return ReferenceEvaluator(onnx.load_from_string(model_of(case))).run(None, {"in0": case.operands[0]})


def fault_in(case: Case, expected: list[Any], scratch: Path) -> str | None:
    (scratch / "case.onnx").write_bytes(model_of(case))
    np.save(scratch / "in0.npy", case.operands[0])
    try:
        thimble("run", scratch / "case.onnx", "--input", f"in0={scratch / 'in0.npy'}", "--output", scratch)
    except ThimbleError as error:
        return str(error)
    for index, theirs in enumerate(expected):
        ours = np.load(scratch / f"out{index}.npy")
        if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
            return f"{ours.dtype} {ours.shape}, not {theirs.dtype} {theirs.shape}"
        if not np.allclose(ours, theirs, TOLERANCE, TOLERANCE):
            return f"differs by {np.abs(ours.astype(float) - theirs).max():.2g}"
    return None


def main() -> int:
    onnxruntime.disable_telemetry_events()
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    makers: list[Callable[[], Case]] = [convolution, pool, resize, pad, cut, reduction, along_an_axis]
    makers += [broadcasting, suppression, sampling, channel_multiplier, recurrent, attention, affine_grid]
    tally = Tally()
    with tempfile.TemporaryDirectory() as scratch:
        for maker in makers:
            compared = faults = referred = 0
            for case in (maker() for _ in range(count)):
                if (expected := peer_results(case)) is None:
                    continue
                compared += 1
                if fault_in(case, expected, Path(scratch)) is None:
                    continue
                referred += 1
                if fault := fault_in(case, reference_results(case), Path(scratch)):
                    faults += 1
                    print(f"      {case}: {fault}")
            finding = f"{faults} of {compared} cases differ; {referred} went to the reference"
            tally.check(faults == 0 and compared > count / 2, maker.__name__, finding)
    return tally.close()


if __name__ == "__main__":
    sys.exit(main())
