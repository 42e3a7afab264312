"""`thimble quantize` and quantize(). ONNX's checker and ONNX Runtime judge the files."""

import dataclasses
import os
import pty
import subprocess
import unittest
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from python_case import BARRIER, CAR, HAS_VIDEO, PLATE_DETECTOR, THIMBLE, PythonCase, command_lines
from quantize_networks import SIDE, Network, random_network

import thimble

PLAIN = thimble.Preprocessing(preset="yolo")
LAYERS = {"Conv", "ConvTranspose", "Gemm", "MatMul"}


def run_in_onnxruntime(path: Path, tensor: NDArray[Any]) -> list[NDArray[Any]]:
    """As written: its fused integer kernels saturate on some CPUs."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return list(session.run(None, {session.get_inputs()[0].name: tensor}))


def relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


class Written:
    """A quantised file, taken apart."""

    def __init__(self, path: Path) -> None:
        self.model = onnx.load(path)
        onnx.checker.check_model(self.model, full_check=True)
        self.nodes = list(self.model.graph.node)
        self.constants = {each.name: numpy_helper.to_array(each) for each in self.model.graph.initializer}
        self.makers = {name: node for node in self.nodes for name in node.output}
        self.layers = [node for node in self.nodes if node.op_type in LAYERS]

    def grid(self, name: str) -> tuple[float, int] | None:
        node = self.makers.get(name)
        if node is None or node.op_type != "DequantizeLinear":
            return None
        return float(self.constants[node.input[1]]), int(self.constants[node.input[2]])

    def levels(self, layer: Any) -> NDArray[Any] | None:
        maker = self.makers.get(layer.input[1])
        return None if maker is None else self.constants[maker.input[0]]

    def operators_after(self, name: str) -> list[str]:
        """As far as the first rounding, along each tensor's last reader."""
        found: list[str] = []
        while found[-1:] != ["QuantizeLinear"] and (readers := [node for node in self.nodes if name in node.input]):
            found.append(readers[-1].op_type)
            name = readers[-1].output[0]
        return found


class QuantizeTest(PythonCase):
    def setUp(self) -> None:
        super().setUp()
        self.pictures = self.folder / "pictures"
        self.pictures.mkdir()
        self.output = self.folder / "small.onnx"
        random = np.random.default_rng(0)
        for number in range(16):
            coarse = Image.fromarray(random.integers(0, 256, (6, 6, 3), np.uint8))
            coarse.resize((SIDE, SIDE), Image.Resampling.BICUBIC).save(self.pictures / f"{number}.png")

    def tensor(self, number: int) -> NDArray[np.float32]:
        pixels = np.asarray(Image.open(self.pictures / f"{number}.png"), np.float32)
        return np.ascontiguousarray(pixels.transpose(2, 0, 1)[np.newaxis]) / np.float32(255)

    def quantize(self, network: Network, **options: Any) -> thimble.Quantization:
        self.model = network.save(self.folder / "float.onnx")
        return thimble.quantize(self.model, self.pictures, self.output, preprocessing=PLAIN, **options)

    def errors(self, tensor: NDArray[Any]) -> list[float]:
        pairs = zip(run_in_onnxruntime(self.output, tensor), run_in_onnxruntime(self.model, tensor), strict=True)
        return [relative_error(*pair) for pair in pairs]

    def assert_has_the_fast_form(self, written: Written, top: int) -> None:
        for layer in written.layers:
            levels = written.levels(layer)
            if levels is None:
                continue
            self.assertIsNotNone(written.grid(layer.input[0]), layer.name)
            self.assertEqual((levels.dtype, np.abs(levels.astype(int)).max() <= top), (np.int8, True))
            weights = written.makers[layer.input[1]]
            axis = 1 if layer.op_type in {"ConvTranspose", "MatMul"} else 0
            self.assertEqual(helper.get_node_attr_value(weights, "axis"), axis)
            self.assertEqual(written.constants[weights.input[2]].tolist(), [0] * levels.shape[axis])
            self.assertTrue(all(written.constants[name].dtype == np.float32 for name in layer.input[2:]))
        for node in (node for node in written.nodes if node.op_type == "QuantizeLinear"):
            self.assertEqual(written.constants[node.input[2]].dtype, np.uint8)
            maker = written.makers.get(node.input[0])
            if maker is not None and maker.op_type in {"Concat", "MaxPool", "Split", "Slice"}:
                moved = maker.input if maker.op_type == "Concat" else maker.input[:1]
                grid = float(written.constants[node.input[1]]), int(written.constants[node.input[2]])
                self.assertEqual({written.grid(name) for name in moved}, {grid}, maker.name)

    def test_random_networks_keep_their_values(self) -> None:
        for seed in range(30):
            with self.subTest(seed=seed):
                bits = 7 if seed % 3 == 0 else 8
                result = self.quantize(random_network(seed), weight_bits=bits, min_agreement=0, threads=1 + seed % 2)
                written = Written(self.output)
                self.assertEqual((result.integer_layers, result.float_layers), (len(written.layers), ()))
                self.assert_has_the_fast_form(written, 2 ** (bits - 1) - 1)
                self.assertLess(max(self.errors(self.tensor(0))), 0.06)
                ours = thimble.Model(self.output).run({"picture": self.tensor(0)}).values()
                for pair in zip(ours, run_in_onnxruntime(self.output, self.tensor(0)), strict=True):
                    self.assertLess(relative_error(*pair), 0.02)

    def test_random_networks_keep_their_values_with_layers_in_float(self) -> None:
        mixed = 0
        for seed in range(30, 45):
            with self.subTest(seed=seed):
                all_integer = self.quantize(random_network(seed), min_agreement=0)
                try:
                    result = self.quantize(random_network(seed), min_agreement=1 - (1 - all_integer.agreement) / 4)
                except thimble.Error as error:
                    self.assertIn("leaves no layer in 8 bits", str(error))
                    continue
                written = Written(self.output)
                in_float = {layer.name for layer in written.layers if written.levels(layer) is None}
                self.assertEqual(in_float, set(result.float_layers))
                self.assert_has_the_fast_form(written, 127)
                self.assertLess(max(self.errors(self.tensor(0))), 0.06)
                mixed += bool(in_float)
        self.assertGreaterEqual(mixed, 8)

    def test_a_recurrent_layer_keeps_its_list_of_activations(self) -> None:
        net = Network(0)
        steps = net.node("Reshape", net.conv("picture", 4), net.constant([4 * SIDE, 1, SIDE]))
        weights = (net.constant(net.weights(1, 15, size, inputs=size)) for size in (SIDE, 5))
        net.outputs.append(net.node("GRU", steps, *weights, hidden_size=5, activations=["Sigmoid", "Softsign"]))
        self.quantize(net, min_agreement=0)
        self.assertLess(max(self.errors(self.tensor(0))), 0.05)

    def test_control_flow_is_refused(self) -> None:
        net = Network(0)
        result = helper.make_tensor_value_info("r", TensorProto.FLOAT, None)
        branch = helper.make_graph([helper.make_node("Neg", [net.conv("picture", 4)], ["r"])], "branch", [], [result])
        net.outputs.append(net.node("If", net.constant(True), channels=4, then_branch=branch, else_branch=branch))
        with self.assertRaisesRegex(thimble.Error, "has If or Loop"):
            self.quantize(net)

    def test_a_layer_is_rounded_once_at_the_end_of_its_chain(self) -> None:
        net = Network(0)
        stem = net.activate(net.conv("picture", 8, name="stem"), "Silu")
        total = net.node("Add", net.activate(net.conv(stem, 8, name="branch"), "Silu"), stem)
        plain = net.activate(net.conv(total, 8, name="plain"), "Relu")
        block = net.activate(net.node("Add", net.conv(plain, 8, name="block"), plain), "Relu")
        net.outputs.append(net.conv(block, 4, kernel=1, name="head"))
        self.quantize(net, min_agreement=0)
        written = Written(self.output)
        self.assertEqual(written.grid(written.layers[0].input[0]), (float(np.float32(1) / np.float32(255)), 0))
        self.assertEqual(
            {layer.name: written.operators_after(layer.output[0]) for layer in written.layers},
            {
                "stem": ["Mul", "Mul", "QuantizeLinear"],
                "branch": ["Mul", "Mul", "Add", "QuantizeLinear"],
                "plain": ["Relu", "QuantizeLinear"],
                "block": ["Add", "QuantizeLinear"],
                "head": [],
            },
        )

    def test_a_quiet_channel_keeps_its_precision_beside_a_loud_one(self) -> None:
        net = Network(0)
        gains = np.array([1, 1, 1, 40], np.float32)
        first = net.activate(net.conv("picture", 4, gains=gains), "LeakyRelu")
        net.outputs.append(net.conv(first, 4, groups=4, gains=1 / gains))
        self.quantize(net, min_agreement=0)
        # With one step for the whole tensor, the quiet channels would have about six levels, and an error of 0.1.
        self.assertLess(max(self.errors(self.tensor(0))), 0.025)

    def test_the_layer_that_hurts_is_the_one_left_in_float(self) -> None:
        net = Network(0)
        x = net.activate(net.conv("picture", 8, name="first"), "Relu")
        # The next layer needs a small signal on a large pedestal.
        raised = net.conv(x, 8, bias=600, name="second")
        x = net.activate(net.conv(raised, 8, kernel=1, pedestal=600, name="delicate"), "Relu")
        net.outputs.append(net.conv(x, 8, name="last"))
        self.assertLess(self.quantize(net, min_agreement=0).agreement, 0.99)
        result = self.quantize(net)
        self.assertEqual((result.float_layers, result.integer_layers, result.measure), (("delicate",), 3, "cosine"))
        self.assertAlmostEqual(result.integer_share, 1 - 64 / (27 * 8 + 72 * 8 + 64 + 72 * 8))
        self.assertGreater(result.agreement, 0.999)

    def test_the_cosine_is_that_of_the_pictures_kept_aside(self) -> None:
        result = self.quantize(random_network(3), weight_bits=7, min_agreement=0)
        cosines = []
        for number in (3, 7, 11, 15):
            small, original = (
                thimble.Model(each).run({"picture": self.tensor(number)}) for each in (self.output, self.model)
            )
            pairs = [
                (a.astype(float).ravel(), b.astype(float).ravel())
                for a, b in zip(small.values(), original.values(), strict=True)
            ]
            cosines.append([a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in pairs])
        self.assertEqual((result.calibration_pictures, result.check_pictures), (12, 4))
        self.assertAlmostEqual((1 - result.agreement) / (1 - np.mean(cosines, 0).min()), 1, delta=0.03)
        # They have no say in the file.
        before = self.output.read_bytes()
        Image.new("RGB", (SIDE, SIDE), "white").save(self.pictures / "7.png")
        self.quantize(random_network(3), weight_bits=7, min_agreement=0)
        self.assertEqual(self.output.read_bytes(), before)

    def test_names_metadata_and_dynamic_sizes_stay(self) -> None:
        net = Network(0, ["batch", 3, "height", ""])
        x = net.activate(net.conv("picture", 8), "Silu")
        net.outputs += [x, net.conv(x, 4)]
        self.quantize(net, input_size=SIDE, min_agreement=0)
        written, original = Written(self.output).model, onnx.load(self.model)
        self.assertEqual([each.name for each in written.graph.output], net.outputs)
        self.assertEqual(
            [each.dim_param for each in written.graph.input[0].type.tensor_type.shape.dim], ["batch", "", "height", ""]
        )
        self.assertEqual((written.metadata_props, written.doc_string), (original.metadata_props, original.doc_string))
        self.assertLess(max(self.errors(np.tile(self.tensor(0), (2, 1, 2, 3)))), 0.03)

    def test_a_picture_of_bytes_with_its_channels_last(self) -> None:
        net = Network(0, [1, SIDE, SIDE, 3], TensorProto.UINT8)
        scaled = net.node("Div", net.node("Cast", "picture", to=TensorProto.FLOAT), net.constant(np.float32(255)))
        planes = net.node("Transpose", scaled, perm=[0, 3, 1, 2])
        net.channels[planes] = 3
        net.outputs.append(net.conv(net.activate(net.conv(planes, 8), "Clip"), 4))
        for number in range(16):
            Image.open(self.pictures / f"{number}.png").point(lambda v: v // 2 + 20).save(
                self.pictures / f"{number}.png"
            )
        self.quantize(net, min_agreement=0)
        written = Written(self.output)
        # Although no picture is black or white.
        np.testing.assert_allclose(written.grid(written.layers[0].input[0]) or (), (1 / 255, 0), rtol=1e-6)
        self.assertLess(max(self.errors(np.asarray(Image.open(self.pictures / "0.png"))[np.newaxis])), 0.03)

    def test_a_real_detector_through_the_command_and_python(self) -> None:
        car = Image.open(CAR)
        for number in range(16):
            margins = np.random.default_rng(number).uniform(0, 0.15, 4) * np.tile(car.size, 2)
            left, top, right, bottom = margins.astype(int).tolist()
            car.crop((left, top, car.width - right, car.height - bottom)).save(
                self.pictures / f"{number}.png", compress_level=0
            )
        result = thimble.quantize(
            PLATE_DETECTOR, self.pictures, self.output, threads=2, min_agreement=0, input_size=320
        )
        again = self.folder / "again.onnx"
        words = [
            PLATE_DETECTOR,
            self.pictures,
            "-o",
            again,
            "--threads=1",
            "--min-agreement=0",
            "--imgsz=320",
            "--json",
        ]
        (printed,) = command_lines("quantize", *words)
        self.assertEqual(again.read_bytes(), self.output.read_bytes())
        # The check of the file, unlike the file, can depend on the threads.
        self.assertAlmostEqual(printed["agreement"], result.agreement, delta=0.03)
        expected: dict[str, Any] = dataclasses.asdict(result) | {"agreement": printed["agreement"], "float_layers": []}
        self.assertEqual(printed, expected)
        self.assertEqual((result.measure, result.file_bytes), ("map50_95", again.stat().st_size))
        aside = [self.pictures / f"{number}.png" for number in (3, 7, 11, 15)]
        by_val = thimble.validate(again, aside, against=PLATE_DETECTOR, input_size=320, threads=2).map50_95
        self.assertAlmostEqual(result.agreement, by_val, delta=0.01)
        self.assertGreater(result.agreement, 0.85)
        self.assert_has_the_fast_form(Written(again), 127)

    @unittest.skipUnless(HAS_VIDEO, "FFmpeg's plug-in is not built")
    def test_frames_fill_what_pictures_leave(self) -> None:
        self.model = random_network(1).save(self.folder / "float.onnx")
        for sources, most in ([BARRIER], 16), ([BARRIER, self.pictures, BARRIER], 24), ([self.pictures] * 3, 20):
            result = thimble.quantize(
                self.model, sources, self.output, max_pictures=most, preprocessing=PLAIN, min_agreement=0
            )
            self.assertEqual((result.calibration_pictures, result.check_pictures), (most * 3 // 4, most // 4))

    def test_a_terminal_shows_the_stages(self) -> None:
        self.model = random_network(1).save(self.folder / "float.onnx")
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        words: list[Any] = [
            THIMBLE,
            "quantize",
            self.model,
            self.pictures,
            "-o",
            self.output,
            "--max-pictures=4",
            "--min-agreement=0",
        ]
        printed = subprocess.check_output(words, stderr=theirs, env=os.environ | {"TERM": "xterm"}, text=True)
        os.close(theirs)
        self.assertRegex(os.read(ours, 4096), rb"reading \[-+\] 0/4.*ranges \[#+-+\] 1/3.*weights \[")
        self.assertRegex(printed, r"calibrated on 3 pictures\n.*100.0%.*\n.*cosine, on 1 picture kept aside")

    def test_assumptions_are_warned_of(self) -> None:
        self.model = random_network(1).save(self.folder / "float.onnx")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            thimble.quantize(self.model, self.pictures, self.output, max_pictures=2, min_agreement=0)
            thimble.quantize(PLATE_DETECTOR, self.pictures, self.output, input_size=64, min_agreement=0)
        self.assertRegex(
            "\n".join(str(each.message) for each in caught),
            "assuming --preprocess.*\n2 pictures are few.*\n.*finds nothing",
        )

    def test_bad_input_is_refused_and_nothing_is_lost(self) -> None:
        self.quantize(random_network(1), min_agreement=0)
        good, quantised = self.model, self.output.rename(self.folder / "quantised.onnx")

        def broken(name: str, gain: float) -> Path:
            net = Network(0)
            x = net.conv("picture", 2, gains=np.full(2, gain), name="odd")
            net.outputs.append(net.conv(net.conv(x, 2, gains=np.full(2, gain)), 2))
            return net.save(self.folder / name)

        apart = self.folder / "apart.onnx"
        onnx.save(onnx.load(good), apart, save_as_external_data=True, location="weights.bin", size_threshold=0)
        subprocess.run([THIMBLE, "pack", good, "-o", self.folder / "packed.thimble"], check=True, capture_output=True)
        (self.folder / "empty").mkdir()
        (self.folder / "cut.png").write_bytes((self.pictures / "0.png").read_bytes()[:200])
        (self.folder / "link.onnx").symlink_to(good)
        self.output.write_text("an older file")
        before = {path: path.read_bytes() for path in self.folder.rglob("*.*")}
        usual: dict[str, Any] = {
            "model": good,
            "pictures": self.pictures,
            "output": self.output,
            "preprocessing": PLAIN,
        }
        cases: list[tuple[str, dict[str, Any]]] = [
            ("already quantised", {"model": quantised}),
            ("is a packed model", {"model": self.folder / "packed.thimble"}),
            ("no convolution or matrix product", {"model": self.folder / "colours.onnx"}),
            ('layer "odd" hold NaN', {"model": broken("nan", np.nan)}),
            (r"0\.png the model makes NaN or huge values", {"model": broken("huge", 1e30)}),
            ("holds no pictures", {"pictures": self.folder / "empty"}),
            ("no pictures", {"pictures": []}),
            ("one picture is too few", {"pictures": self.pictures / "0.png"}),
            ("cut.png", {"pictures": [self.pictures, self.folder / "cut.png"]}),
            ("absent.jpg", {"pictures": [self.pictures, self.folder / "absent.jpg"]}),
            ("is no file", {"pictures": "-"}),
            ("replace the model itself", {"output": self.folder / "link.onnx"}),
            ("replace the model's weights", {"model": apart, "output": self.folder / "weights.bin"}),
            ("replace one of the pictures", {"output": self.pictures / "5.png"}),
            ("nowhere", {"output": self.folder / "nowhere" / "small.onnx"}),
            ("leaves no layer in 8 bits", {"min_agreement": 1}),
        ]
        for message, changes in cases:
            with self.subTest(message), self.assertRaisesRegex(thimble.Error, message):
                thimble.quantize(**usual | changes)
        out_of_range: dict[str, Any] = {"weight_bits": 4, "max_pictures": 1, "min_agreement": float("nan")}
        for name, value in out_of_range.items():
            with self.subTest(name), self.assertRaisesRegex(ValueError, name):
                thimble.quantize(**usual | {name: value})
        self.assertEqual({path: path.read_bytes() for path in self.folder.rglob("*.*")}, before)


if __name__ == "__main__":
    unittest.main()
