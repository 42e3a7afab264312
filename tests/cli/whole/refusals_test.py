"""A job stays inside its budget even when it is refused, and the first budget that the refusal names then works."""

import random
import re
import unittest
from typing import Any

import numpy as np
import onnx
from colorimeter import ROOT
from command_case import PLATE_PICTURE, CommandCase, Result, lines_of, model_of
from onnx import helper, numpy_helper
from PIL import Image

MIB = 1 << 20
OVER_BUDGET = 3
SMALL_BUDGET = 16 * MIB
node = helper.make_node


def constants(**values: Any) -> tuple[Any, ...]:
    return tuple(numpy_helper.from_array(np.asarray(value), name) for name, value in values.items())


def costly_two() -> tuple[list[Any], tuple[Any, ...]]:
    """Makes `two`, a single number, out of 24 MB."""
    fill = numpy_helper.from_array(np.array([2], np.float32))
    nodes = [node("ConstantOfShape", ["many"], ["twos"], value=fill), node("ReduceMax", ["twos"], ["two"])]
    return nodes, constants(many=[6_000_000])


def yolox_with_free_axes() -> Any:
    """One level of stride 8, whose grid is made from the input's shape. Its objectness is a cell's mean redness."""
    nodes = [
        node("AveragePool", ["x"], ["cells"], kernel_shape=[8, 8], strides=[8, 8]),
        *(node("Conv", ["cells", f"w_{name}"], [name]) for name in ("box", "object", "class")),
        *(node("Sigmoid", [name], [f"p_{name}"]) for name in ("object", "class")),
        node("Shape", ["cells"], ["extents"], start=2),
        *(node("Gather", ["extents", index], [name]) for index, name in (("zero", "rows"), ("one", "columns"))),
        *(node("Range", ["zero", name, "one"], [f"all_{name}"]) for name in ("rows", "columns")),
        node("Unsqueeze", ["all_rows", "last"], ["upright"]),
        *(node("Expand", [name, "extents"], [grid]) for name, grid in (("all_columns", "xs"), ("upright", "ys"))),
        *(node("Unsqueeze", [grid, "front"], [f"wide_{grid}"]) for grid in ("xs", "ys")),
        node("Concat", ["wide_xs", "wide_ys"], ["places"], axis=1),
        node("Cast", ["places"], ["grid"], to=onnx.TensorProto.FLOAT),
        node("Split", ["box"], ["shift", "size"], axis=1),
        node("Add", ["shift", "grid"], ["centre"]),
        node("Exp", ["size"], ["extent"]),
        node("Concat", ["centre", "extent"], ["in_cells"], axis=1),
        node("Mul", ["in_cells", "stride"], ["in_pixels"]),
        node("Concat", ["in_pixels", "p_object", "p_class"], ["fields"], axis=1),
        node("Reshape", ["fields", "flat"], ["by_field"]),
        node("Transpose", ["by_field"], ["y"], perm=[0, 2, 1]),
    ]
    weights = constants(
        w_box=np.zeros((4, 3, 1, 1), np.float32),
        w_object=np.array([-0.05, -0.05, 0.05], np.float32).reshape(1, 3, 1, 1),
        w_class=np.full((2, 3, 1, 1), 0.01, np.float32),
        stride=np.float32(8),
        zero=0,
        one=1,
        last=[-1],
        front=[0, 1],
        flat=[1, 7, -1],
    )
    shape: Any = [1, 3, "height", "width"]
    return model_of(nodes, shape, weights)


class RefusalsTest(CommandCase):
    def within(self, budget: int, *words: Any, status: int = 0) -> Result:
        result = self.thimble(
            *words, "--budget", str(budget), status=status, under=("/usr/bin/time", "-o", "peak", "-f", "%M")
        )
        self.peak_bytes = int((self.folder / "peak").read_text().split()[-1]) * 1024
        if budget > MIB:
            self.assertLessEqual(self.peak_bytes, budget, words)
        return result

    def named_budget(self, *words: Any, first: int = SMALL_BUDGET) -> int:
        refusal = self.within(first, *words, status=OVER_BUDGET).stderr.decode()
        return int(float(re.findall(r"smallest budget that works is ([\d.]+)M", refusal)[0]) * MIB)

    def run_words(self, nodes: list[Any], weights: tuple[Any, ...], x: Any) -> list[str]:
        onnx.save(model_of(nodes, list(x.shape), weights), self.folder / "m.onnx")
        np.save(self.folder / "x.npy", x)
        return ["run", "m.onnx", "--input", "x.npy", "--output", "out", "--threads", "1"]

    def result_at_named_budget(self, nodes: list[Any], weights: tuple[Any, ...], x: Any) -> Any:
        words = self.run_words(nodes, weights, x)
        self.named_budget("plan", "m.onnx")
        self.within(self.named_budget(*words), *words)
        return np.load(self.folder / "out" / "y.npy")

    def test_one_number_made_from_a_large_constant(self) -> None:
        making, sizes = costly_two()
        x = np.arange(4, dtype=np.float32).reshape(1, 1, 2, 2)
        weights = (*sizes, *constants(w=np.ones((1, 1, 1, 1), np.float32), scalar=np.zeros(0, np.int64)))
        for name, nodes, expected in (
            ("added", [node("Add", ["x", "two"], ["y"])], x + 2),
            ("folded further", [node("Neg", ["two"], ["n"]), node("Mul", ["x", "n"], ["y"])], x * -2),
            ("a bias", [node("Conv", ["x", "w", "two"], ["y"])], x + 2),
            ("a bound", [node("Reshape", ["two", "scalar"], ["s"]), node("Clip", ["x", "s"], ["y"])], x.clip(2)),
            (
                "a scale",
                [node("QuantizeLinear", ["x", "two"], ["q"]), node("DequantizeLinear", ["q", "two"], ["y"])],
                np.round(x / 2) * 2,
            ),
        ):
            with self.subTest(name):
                np.testing.assert_array_equal(self.result_at_named_budget([*making, *nodes], weights, x), expected)

    def test_a_shape_made_from_a_large_constant_is_past_the_limit(self) -> None:
        making, sizes = costly_two()
        nodes = [node("Cast", ["two"], ["shape"], to=onnx.TensorProto.INT64), node("Expand", ["x", "shape"], ["y"])]
        words = self.run_words([*making, *nodes], sizes, np.ones(1, np.float32))
        self.assertIn(
            b"limit for a list of sizes or axes is 1.0 MiB", self.within(SMALL_BUDGET, *words, status=1).stderr
        )

    def test_many_constants_whose_shapes_depend_on_their_values(self) -> None:
        count, length = 60, 50_000
        nodes = [node("Expand", ["yes", "length"], ["mask"])]
        for i in range(count):
            nodes += [node("NonZero", ["mask"], [f"at{i}"]), node("ReduceMax", [f"at{i}"], [f"last{i}"])]
        nodes += [
            node("Concat", [f"last{i}" for i in range(count)], ["all"], axis=1),
            node("Cast", ["all"], ["real"], to=onnx.TensorProto.FLOAT),
            node("Add", ["x", "real"], ["y"]),
        ]
        self.within(SMALL_BUDGET, *self.run_words(nodes, constants(yes=True, length=[length]), np.ones(1, np.float32)))
        np.testing.assert_array_equal(np.load(self.folder / "out" / "y.npy"), np.full((1, count), length))

    def test_stages_whose_tables_would_be_large(self) -> None:
        x = np.ones((1, 1, 2, 2), np.float32)
        one = numpy_helper.from_array(np.ones(1, np.float32))
        largest = node("ReduceMax", ["large"], ["y"])
        resize = [node("Resize", ["x", "", "", "sizes"], ["large"], mode="linear"), largest]
        filters = [node("ConstantOfShape", ["sizes"], ["w"], value=one), node("Conv", ["x", "w"], ["large"]), largest]
        tall = [node("Pad", ["x", "sizes"], ["padded"]), node("MaxPool", ["padded"], ["large"], kernel_shape=[2, 2])]
        for name, nodes, sizes in (
            ("rows", [*tall, largest], [0, 0, 0, 0, 0, 0, 300_000, 0]),
            ("columns", resize, [1, 1, 2, 2_000_000]),
            ("biases", filters, [4_000_000, 1, 2, 2]),
        ):
            with self.subTest(name):
                self.assertEqual(
                    self.result_at_named_budget(nodes, constants(sizes=sizes), x).item(), 4 if name == "biases" else 1
                )

    def test_many_tables_that_are_each_small_enough(self) -> None:
        names = ["x", *(f"t{i}" for i in range(30))]
        nodes = [node("Resize", [names[i], "", "", f"s{i % 2}"], [names[i + 1]], mode="linear") for i in range(30)]
        sizes = constants(s0=[1, 1, 1, 80_000], s1=[1, 1, 1, 79_000])
        x = np.ones((1, 1, 1, 2), np.float32)
        self.within(SMALL_BUDGET, *self.run_words([*nodes, node("ReduceMax", [names[-1]], ["y"])], sizes, x))
        self.assertAlmostEqual(np.load(self.folder / "out" / "y.npy").item(), 1, places=4)

    def test_what_computed_the_weights_is_gone_before_the_arena_comes(self) -> None:
        nodes = [
            node("ConstantOfShape", ["filters"], ["w"], value=numpy_helper.from_array(np.ones(1, np.float32))),
            node("Reshape", ["w", "flat"], ["v"]),
            node("Conv", ["x", "w"], ["sums"]),
            node("BatchNormalization", ["sums", "v", "v", "v", "v"], ["large"]),
            node("ReduceMax", ["large"], ["y"]),
        ]
        sizes = constants(filters=[1_000_000, 1, 1, 1], flat=[-1])
        self.assertAlmostEqual(
            self.result_at_named_budget(nodes, sizes, np.ones((1, 1, 2, 2), np.float32)).item(), 1, 4
        )

    def test_the_grid_of_a_large_input(self) -> None:
        onnx.save(yolox_with_free_axes(), self.folder / "m.onnx")
        picture = Image.new("RGB", (1024, 1024), "grey")
        picture.paste("red", (800, 400, 801, 401))
        picture.save(self.folder / "dot.png")
        words = ["detect", "-m", "m.onnx", "--threads", "1", "--imgsz", "8192", "--conf", "0.7", "dot.png"]
        budget = self.named_budget(*words, first=MIB)
        self.assertLess(budget, SMALL_BUDGET)  # So its head was recognised: the output alone has 28 MiB.
        boxes = [found["box"] for found in lines_of(self.within(budget, *words))[0]["detections"]]
        self.assertEqual(boxes, [[799.5, 399.5, 800.5, 400.5]])

    def test_the_first_budget_named_does_for_pictures_of_many_shapes(self) -> None:
        dice = random.Random(2)
        car = Image.open(PLATE_PICTURE).resize((160, 120))
        (self.folder / "shapes").mkdir()
        for i in range(16):
            side = dice.randrange(20, 640)
            size = (640, side) if i % 2 else (side, 640)
            exif = Image.Exif()
            exif[0x0112] = dice.choice([1, 1, 6, 3])
            name = f"shapes/{i}.{dice.choice(['jpg', 'jpg', 'png'])}"
            car.resize(size).save(self.folder / name, exif=exif, progressive=i % 3 == 0, compress_level=1)
        words = ["detect", "-m", ROOT / "models" / "plate-detector.onnx", "--threads", "1", "--conf", "0.001"]
        words += ["--multi-label", "--save", "out", "shapes"]
        budget = self.named_budget(*words, first=MIB)
        self.assertEqual(len(lines_of(self.within(budget, *words))), 16)
        self.thimble(*words, "--budget", str(budget - MIB), status=OVER_BUDGET)

    def test_a_picture_that_is_refused_alone_names_a_budget_for_all(self) -> None:
        for side in (2000, 3000):
            Image.new("RGB", (side, side)).save(self.folder / f"{side}.jpg", progressive=True)
        for command in (self.detect, self.classify):
            words = [*command, "a.png", "2000.jpg", "3000.jpg"]
            self.within(self.named_budget(*words), *words)


if __name__ == "__main__":
    unittest.main()
