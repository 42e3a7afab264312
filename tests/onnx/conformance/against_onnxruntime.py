"""Checks the ways in which a model can be written against ONNX Runtime: old opsets, branches, storage, quantising."""

import logging
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cases
import numpy as np
import onnx
import onnxruntime
from control_flow import CONSTANTS, GRAPHS
from numpy.typing import NDArray
from onnx import helper, numpy_helper, parser
from onnxruntime import quantization

RANDOM = np.random.default_rng(1)
SHAPE = (2, 4, 6, 6)
OPSETS = '"com.microsoft": 1, "local": 1'

# The body of a graph from x to y, after its opset. Each is a form that a later opset changed or that we spell out.
SPELLINGS = {
    "upsample_7": (7, 'y = Upsample<mode="nearest", scales=[1.0, 1.0, 1.5, 2.0]>(x)'),
    "upsample_9": (9, 's = Constant<value=float[4]{1, 1, 2, 1.5}>() y = Upsample<mode="linear">(x, s)'),
    "resize_10_nearest": (10, "s = Constant<value=float[4]{1, 1, 0.6, 1.7}>() y = Resize(x, s)"),
    "resize_10_linear": (10, 's = Constant<value=float[4]{1, 1, 0.6, 1.7}>() y = Resize<mode="linear">(x, s)'),
    "resize_11": (
        11,
        "e = Constant<value=float[0]{}>() s = Constant<value=int64[4]{2, 4, 9, 5}>() y = Resize(x, e, e, s)",
    ),
    "softmax_default_axis": (11, "y = Softmax(x)"),
    "softmax_last_axis": (11, "y = Softmax<axis=3>(x)"),
    "log_softmax": (11, "y = LogSoftmax<axis=-2>(x)"),
    "slice_9": (9, "y = Slice<starts=[1, -4], ends=[3, 100], axes=[1, 3]>(x)"),
    "pad_10": (10, "y = Pad<pads=[0, 0, 1, 2, 0, 0, 0, 1], value=1.5>(x)"),
    "clip_10": (10, "y = Clip<max=0.5>(x)"),
    "top_k_9": (9, "y, i = TopK<k=3, axis=2>(x)"),
    "split_sizes": (11, "a, y = Split<axis=1, split=[1, 3]>(x)"),
    "split_evenly": (13, "a, y, b = Split<axis=2>(x)"),
    "squeeze_11": (11, "a = Unsqueeze<axes=[0, -1]>(x) y = Squeeze<axes=[0]>(a)"),
    "reduce_sum_11": (11, "y = ReduceSum<axes=[1, -1], keepdims=0>(x)"),
    "reduce_mean_17": (17, "y = ReduceMean<axes=[2, 3]>(x)"),
    "scatter_9": (9, "v, i = TopK<k=2>(x) n = Neg(v) y = Scatter<axis=3>(x, i, n)"),
    "dropout_7": (7, "y, mask = Dropout<ratio=0.3>(x)"),
    "constant_of_shape": (13, "s = Shape(x) c = ConstantOfShape<value=float[1]{2.5}>(s) y = Mul(x, c)"),
    "constant_lists": (
        13,
        "s = Constant<value_ints=[-1, 6]>() c = Constant<value_float=2.0>() a = Mul(x, c) y = Reshape(a, s)",
    ),
    "quick_gelu": (13, "y = com.microsoft.QuickGelu<alpha=1.5>(x)"),
    "bias_gelu": (13, "b = Constant<value=float[6]{1, 2, 3, -1, -2, 0}>() y = com.microsoft.BiasGelu(x, b)"),
    "fast_gelu": (13, "y = com.microsoft.FastGelu(x)"),
    "fused_conv_clip": (
        13,
        "w = Constant<value=float[4, 1, 1, 1]{1, 2, -3, 4}>() "
        'y = com.microsoft.FusedConv<group=4, activation="Clip", activation_params=[-1.0, 2.0]>(x, w, "", x)',
    ),
    "fused_conv_hard_sigmoid": (
        13,
        "w = Constant<value=float[1, 4, 1, 1]{1, 2, -3, 4}>() "
        'y = com.microsoft.FusedConv<activation="HardSigmoid", activation_params=[0.1, 0.4]>(x, w)',
    ),
    "fused_gemm": (
        13,
        "m = Flatten<axis=3>(x) "
        'y = com.microsoft.FusedGemm<transB=1, activation="LeakyRelu", activation_alpha=0.3>(m, m)',
    ),
    "functions": (17, "a = local.Twice<slope=0.5>(x) y = local.Leak(a)"),
    "roi_align_10": (
        10,
        "r = Constant<value=float[1, 4]{0.5, 1, 4, 5}>() i = Constant<value=int64[1]{1}>() "
        "y = RoiAlign<output_height=2, output_width=3>(x, r, i)",
    ),
    "group_normalization_18": (
        18,
        "s = Constant<value=float[2]{2, -1}>() y = GroupNormalization<num_groups=2>(x, s, s)",
    ),
}

FUNCTIONS = """
    <domain: "local", opset_import: ["": 17]>
    Leak <slope: float = 0.25> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }
    <domain: "local", opset_import: ["": 17, "local": 1]>
    Twice <slope> (x) => (y) { a = local.Leak<slope: float = @slope>(x) y = local.Leak<slope: float = @slope>(a) }
"""

# Layers as networks use them, with the shapes of their random weights. A reader's rows are steps, 12 of 2 x 12.
STEPS = "k = Constant<value=int64[3]{12, 2, 12}>() s = Reshape(x, k) n = Constant<value=int32[2]{12, 7}>() "
LAYERS: dict[str, tuple[int, str, dict[str, tuple[int, ...]]]] = {
    "lstm": (
        17,
        STEPS + 'y = LSTM<hidden_size=6, direction="bidirectional">(s, w, r, b, n)',
        {"w": (2, 24, 12), "r": (2, 24, 6), "b": (2, 48)},
    ),
    "lstm_last_cell": (
        11,
        STEPS + '"", h, y = LSTM<hidden_size=20, clip=0.7, activations=["HardSigmoid", "Softsign", "ScaledTanh"], '
        "activation_alpha=[0.3, 1.5], activation_beta=[0.4, 0.6]>(s, w, r)",
        {"w": (1, 80, 12), "r": (1, 80, 20)},
    ),
    "gru": (
        17,
        STEPS + 'y = GRU<hidden_size=20, direction="reverse", linear_before_reset=1>(s, w, r, b, n, h)',
        {"w": (1, 60, 12), "r": (1, 60, 20), "b": (1, 120), "h": (1, 2, 20)},
    ),
    "attention": (23, "y = Attention(x, x, x)", {}),
    "attention_in_blocks": (
        23,
        "k = Constant<value=int64[3]{1, 72, 4}>() q = Reshape(x, k) "
        "y = Attention<q_num_heads=2, kv_num_heads=1, is_causal=1>(q, w, v, m)",
        {"w": (1, 72, 2), "v": (1, 72, 50), "m": (72, 72)},
    ),
    "spatial_transformer": (
        20,
        "p = GlobalAveragePool(x) c = Conv(p, w, b) k = Constant<value=int64[3]{2, 2, 3}>() t = Reshape(c, k) "
        "s = Shape(x) g = AffineGrid(t, s) y = GridSample(x, g)",
        {"w": (6, 4, 1, 1), "b": (6,)},
    ),
    "channel_multiplier": (
        17,
        "c = Conv(x, v) y = Conv<group=20, pads=[1, 1, 1, 1]>(c, w, b)",
        {"v": (20, 4, 1, 1), "w": (60, 1, 3, 3), "b": (60,)},
    ),
    "gather_of_channels": (17, "k = Constant<value=int64[5]{2, -1, 0, 0, 1}>() y = Gather<axis=1>(x, k)", {}),
    "softmax_of_four": (17, "t = Transpose<perm=[0, 2, 3, 1]>(x) y = Softmax(t)", {}),
    "max_pool_indices": (17, "m, i = MaxPool<kernel_shape=[3, 3], pads=[1, 1, 1, 1]>(x) y = Cast<to=1>(i)", {}),
}

# It has an operator for each rewrite of ONNX Runtime's quantiser that vision models meet.
# The average is of an odd number of values, or many results would be ties that rounding errors decide.
NETWORK = """
    c1 = Conv<pads=[1, 1, 1, 1]>(x, w1, b1)
    gate = Sigmoid(c1)
    silu = Mul(c1, gate)
    pooled = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(silu)
    pads = Constant<value=int64[8]{0, 0, 1, 1, 0, 0, 1, 1}>()
    padded = Pad(pooled, pads)
    c2 = Conv<group=8>(padded, w2)
    leaky = LeakyRelu<alpha=0.1>(c2)
    scales = Constant<value=float[4]{1, 1, 2, 2}>()
    larger = Resize(leaky, "", scales)
    sum = Add(larger, silu)
    joined = Concat<axis=1>(sum, c1)
    smoothed = AveragePool<kernel_shape=[3, 3]>(joined)
    means = GlobalAveragePool(smoothed)
    flat = Flatten(means)
    hidden = Gemm<transB=1>(flat, w3, b3)
    active = Relu(hidden)
    product = MatMul(active, w4)
    logits = Add(product, b4)
    y = Softmax(logits)
"""
WEIGHTS = {"w1": (8, 4, 3, 3), "b1": (8,), "w2": (8, 1, 3, 3), "w3": (12, 16), "b3": (12,), "w4": (12, 5), "b4": (5,)}

# Operators that quantising that network does not give.
QUANTISED_OPERANDS = """
    w = Constant<value=uint8[6, 1]{9, 200, 31, 77, 140, 5}>()
    s = Constant<value=float{0.02}>()
    z = Constant<value=uint8{120}>()
    q = com.microsoft.QuantizeLinear(x, s, z)
"""
QUANTISED_SPELLINGS = {
    "dynamic_mat_mul": "y = com.microsoft.DynamicQuantizeMatMul(x, w, s, z)",
    "mat_mul_to_float": "d, t, u = DynamicQuantizeLinear(x) y = com.microsoft.MatMulIntegerToFloat(d, w, t, s, u, z)",
    "where": """
        c = Greater(x, s)
        r = com.microsoft.QLinearWhere(c, q, s, z, w, s, z, s, z)
        y = com.microsoft.DequantizeLinear(r, s, z)
    """,
    "softmax_11": """
        t = Constant<value=float{0.00390625}>()
        u = Constant<value=uint8{0}>()
        r = com.microsoft.QLinearSoftmax<axis=2, opset=11>(q, s, z, t, u)
        y = DequantizeLinear(r, t, u)
    """,
}
INTEGER_OPERATORS = {"QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear", "Cast"}


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    tolerance: float = 1e-5
    save_options: dict[str, Any] = field(default_factory=dict)


def random(shape: tuple[int, ...]) -> NDArray[np.float32]:
    return RANDOM.standard_normal(shape).astype(np.float32)


def parse(opset: int, body: str) -> onnx.ModelProto:
    header = f'<ir_version: 10, opset_import: ["": {opset}, {OPSETS}]>'
    functions = FUNCTIONS if "local." in body else ""
    model = parser.parse_model(f"{header} g (float{list(SHAPE)} x) => (float y) {{ {body} }} {functions}")
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model


def network() -> onnx.ModelProto:
    model = parse(17, NETWORK)
    del model.opset_import[1:]
    model.graph.initializer.extend(numpy_helper.from_array(random(shape) / 3, name) for name, shape in WEIGHTS.items())
    model.graph.output.append(helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, None))
    return model


def layer_cases() -> Iterator[Case]:
    for name, (opset, body, weights) in LAYERS.items():
        model = parse(opset, body)
        model.graph.initializer.extend(
            numpy_helper.from_array(random(shape) / 3, key) for key, shape in weights.items()
        )
        yield Case(name, model)


def control_flow_cases() -> Iterator[Case]:
    for name, body in GRAPHS.items():
        model = parse(17, CONSTANTS + body)
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
        yield Case(name, model)


def storage_cases() -> Iterator[Case]:
    yield Case("external_data", network(), save_options={"save_as_external_data": True, "size_threshold": 0})

    model = network()
    model.graph.input.extend(
        helper.make_tensor_value_info(w.name, w.data_type, w.dims) for w in model.graph.initializer
    )
    yield Case("weights_as_inputs", model)

    for name in ("float16", "float32", "float64", "int8", "uint16", "int32", "int64", "uint64", "bool"):
        values = random(SHAPE) * 20
        values = (abs(values) if name.startswith("u") else values).astype(name)
        model = parse(17, "c = Cast<to=1>(w) y = Add(x, c)")
        element_type = helper.np_dtype_to_tensor_dtype(values.dtype)
        model.graph.initializer.append(helper.make_tensor("w", element_type, SHAPE, values.flatten(), raw=False))
        yield Case(f"listed_{name}", model)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self.batches = iter([{"x": random(SHAPE)} for _ in range(8)])

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        return next(self.batches, None)


def quantised_cases(path: Path) -> Iterator[Case]:
    types = quantization.QuantType
    forms = quantization.QuantFormat
    settings = {
        "qdq_int8": (forms.QDQ, types.QInt8, types.QInt8, False),
        "qdq_uint8_per_channel": (forms.QDQ, types.QUInt8, types.QInt8, True),
        "qdq_uint16": (forms.QDQ, types.QUInt16, types.QInt8, False),
        "qlinear_uint8": (forms.QOperator, types.QUInt8, types.QUInt8, False),
        "qlinear_per_channel": (forms.QOperator, types.QUInt8, types.QInt8, True),
    }
    for name, (form, activations, weights, per_channel) in settings.items():
        # Without reduce_range, ONNX Runtime's own products can saturate on x86.
        quantization.quantize_static(
            network(), path, Calibration(), form, per_channel=per_channel, reduce_range=True,
            activation_type=activations, weight_type=weights,
        )  # fmt: skip
        yield Case(f"quantised_{name}", onnx.load(path), tolerance=0.01)
    quantization.quantize_dynamic(network(), path, weight_type=types.QUInt8)
    yield Case("quantised_dynamic", onnx.load(path), tolerance=0.01)

    for name, body in QUANTISED_SPELLINGS.items():
        yield Case(f"quantised_{name}", parse(17, QUANTISED_OPERANDS + body), tolerance=0.005)


def write(case: Case, folder: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    x = random(SHAPE)
    outputs = onnxruntime.InferenceSession(case.model.SerializeToString(), options).run(None, {"x": x})
    cases.write_data(folder, [x], outputs, case.tolerance, case.tolerance)
    onnx.save(case.model, folder / "model.onnx", **case.save_options)


def main(program: str, folder: str = "") -> int:
    """The cases stay in `folder`, if one is given."""
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(folder or scratch)
        spellings = [Case(name, parse(*text)) for name, text in SPELLINGS.items()]
        all_cases = [*spellings, *storage_cases(), *quantised_cases(root / "quantised.onnx"), *layer_cases()]
        all_cases += control_flow_cases()
        for case in all_cases:
            write(case, root / case.name)
        results = cases.run(program, [root / case.name for case in all_cases])

    failures = 0
    for name, result in results.items():
        has_integers = name.startswith("quantised") and not INTEGER_OPERATORS.isdisjoint(result.detail.split())
        if not result.passed or has_integers:
            print(f"{name}: {'integer operators remain: ' if result.passed else ''}{result.detail}")
            failures += 1
    print(f"{len(results) - failures} of {len(results)} cases agree with ONNX Runtime")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
