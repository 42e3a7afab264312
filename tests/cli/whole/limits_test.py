"""Input past a limit of docs/limits.md is refused by name, within a second of processor time and little memory."""

import io
import resource
import struct
import unittest
import zlib
from typing import Any

import numpy as np
import onnx
from command_case import CommandCase, model_of
from onnx import helper, numpy_helper
from PIL import Image

MIB = 1 << 20
TIGHT = {resource.RLIMIT_AS: 192 * MIB, resource.RLIMIT_CPU: 1}
RELU = helper.make_node("Relu", ["x"], ["y"])


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, content: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(content)) + content


def picture(form: str, **options: Any) -> bytes:
    file = io.BytesIO()
    Image.new("L", (8, 8)).save(file, form, **options)
    return file.getvalue()


def png_claiming(width: int, height: int) -> bytes:
    png = picture("PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def constant_of_shape(*extents: int) -> Any:
    nodes = [helper.make_node("ConstantOfShape", ["shape"], ["c"]), helper.make_node("Add", ["x", "c"], ["y"])]
    return model_of(nodes, [1], (numpy_helper.from_array(np.array(extents), "shape"),))


def nested_functions(depth: int, calls_each: int) -> Any:
    def calls(name: str, count: int) -> list[Any]:
        names = ["x", *(f"t{index}" for index in range(count - 1)), "y"]
        return [helper.make_node(name, [names[index]], [names[index + 1]], domain="own") for index in range(count)]

    bodies = [calls(f"F{level + 1}", calls_each) for level in range(depth)] + [[RELU]]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]
    functions = [helper.make_function("own", f"F{i}", ["x"], ["y"], body, opsets) for i, body in enumerate(bodies)]
    return model_of(calls("F0", 1), [1], functions=functions)


def parsed(body: str) -> Any:
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (y) {{ {body} }}')


def repeated(trips: str, body: str) -> Any:
    """A loop whose body makes u from v and, for its condition d, from c."""
    constants = "n = Constant<value=int64{1000}>() far = Constant<value=int64{1025}>() yes = Constant<value=bool{1}>()"
    return parsed(f"{constants} y = Loop<body = b (int64 i, bool c, v) => (d, u) {{ {body} }}>({trips}, yes, x)")


def nested_branches(depth: int) -> Any:
    """In bytes, because ONNX's own reader stops sooner."""
    graph = field(12, field(1, b"x"))
    for _ in range(depth):
        branches = [field(5, field(1, b"then_branch") + field(6, graph))]
        branches.append(field(5, field(1, b"else_branch") + field(6, field(12, field(1, b"x")))))
        node = helper.make_node("If", ["x"], ["y"]).SerializeToString() + b"".join(branches)
        graph = field(1, node) + field(12, field(1, b"y"))
    model = model_of([], [1])
    model.ClearField("graph")
    return model.SerializeToString() + field(7, graph)


class LimitsTest(CommandCase):
    def write(self, name: str, content: bytes, size: int = 0) -> str:
        """The rest of `size` is a hole, which takes no disk."""
        with (self.folder / name).open("wb") as file:
            file.write(content)
            file.truncate(max(size, len(content)))
        return name

    def assert_refused(self, cause: str, *words: str, status: int = 1) -> None:
        with self.subTest(cause):
            self.assertIn(cause, self.thimble(*words, status=status, limits=TIGHT).stderr.decode())

    def assert_model_refused(self, cause: str, model: Any, *words: str, status: int = 1) -> None:
        onnx.save(model, self.folder / "m.onnx")
        self.assert_refused(cause, "plan", "m.onnx", *words, status=status)

    def test_ordinary_input_runs_under_the_same_limits(self) -> None:
        self.assertIn(b"detections", self.thimble(*self.detect, "a.png", limits=TIGHT).stdout)

    def test_pictures(self) -> None:
        for width, height in ((16385, 16384), (1_000_001, 1)):
            self.write("big.png", png_claiming(width, height))
            self.assert_refused(f"{width} x {height} pixels; the limit is 268435456", *self.detect, "big.png")

        jpeg = picture("JPEG", progressive=True)
        size = jpeg.index(b"\xff\xc2") + 5
        self.write("big.jpg", jpeg[:size] + struct.pack(">HH", 20000, 20000) + jpeg[size + 4 :])
        self.assert_refused("20000 x 20000 pixels; the limit", *self.detect, "big.jpg")
        first_scan = jpeg.index(b"\xff\xda")
        scan = jpeg[first_scan : jpeg.index(b"\xff\xc4", first_scan)]
        at_full_precision = scan[:9] + b"\0" + scan[10:]  # Only such a scan may come twice.
        self.write("scans.jpg", jpeg[:first_scan] + at_full_precision * 501 + b"\xff\xd9")
        self.assert_refused("more than 500 scans", *self.detect, "scans.jpg")

    def test_model_files(self) -> None:
        small = model_of([RELU], [1]).SerializeToString()
        self.assert_refused("limit of 2.0 GiB", "plan", self.write("m.onnx", small, 2048 * MIB + 1))
        self.assert_model_refused(
            "limit of 16.0 MiB", model_of([helper.make_node("Relu", ["x"], ["y"], "n" * (16 * MIB + 1))], [1])
        )

    def test_graphs(self) -> None:
        model = model_of([RELU], [1])
        graph = model.graph.SerializeToString()
        model.ClearField("graph")
        more_nodes = field(1, RELU.SerializeToString()) * 200_000
        self.assert_refused(
            "200000 nodes", "plan", self.write("m.onnx", model.SerializeToString() + field(7, graph + more_nodes))
        )
        inputs = [f"{index}" for index in range(400_001)]
        self.assert_model_refused("400000 tensors", model_of([helper.make_node("Sum", inputs, ["y"])], [1]))
        self.assert_model_refused("more than 32 deep", nested_functions(depth=33, calls_each=1))
        self.assert_model_refused("which is the limit", nested_functions(depth=30, calls_each=2))

    def test_control_flow(self) -> None:
        self.assert_refused("more than 32 deep", "plan", self.write("m.onnx", nested_branches(33)))
        self.assert_model_refused("within 1024 trips", repeated("far", "d = Identity(c) u = Neg(v)"))
        self.assert_model_refused("within 1024 trips", repeated('""', "u = Sin(v) d = Less(u, v)"))
        inner = "Loop<body = e (int64 j, bool k, p) => (l, q) { l = Identity(k) q = Neg(p) }>(n, c, v)"
        self.assert_model_refused("20000 unrolled nodes", repeated("n", f"d = Identity(c) u = {inner}"))
        one_armed = (
            "t{1} = If<then_branch = a () => (r) {{ r = Neg(t{0}) }}, else_branch = b () => (r) {{ r = Neg(x) }}>(c)"
        )
        chain = " ".join(one_armed.format(level, level + 1) for level in range(65))
        self.assert_model_refused("more than 64 deep", parsed(f"c = IsNaN(x) t0 = Neg(x) {chain} y = Neg(t65)"))

    def test_tensors(self) -> None:
        self.assert_model_refused("more than 8 axes", model_of([RELU], [1] * 9))
        self.assert_model_refused("limit is 2147483647 elements", model_of([RELU], [65536, 32768]))
        self.assert_model_refused("limit is 2147483647 elements", constant_of_shape(65536, 32768))
        self.assert_model_refused("smallest budget", constant_of_shape(32768, 16384), "--budget", "1G", status=3)
        self.assert_refused("32768", *self.detect, "--imgsz", "32769", "a.png", status=2)
        header = b"\x93NUMPY\x02\x00" + struct.pack("<I", 1 << 30)
        self.assert_refused(
            "16384 bytes", "run", "means.onnx", "--input", self.write("x.npy", header, 2 << 30), "-o", "."
        )

    def test_class_names(self) -> None:
        for cause, name, content, size in (
            ("limit of 4.0 MiB", "names.txt", b"", 1 << 30),
            ("100000 classes", "names.txt", b"a\n" * 100_001, 0),
            ("0 to 99999", "names.json", b'{"2000000000": "a"}', 0),
            ("64 deep", "names.yaml", b"other: " + b"[" * MIB, 0),
        ):
            self.assert_refused(cause, *self.detect, "--labels", self.write(name, content, size), "a.png")

    def test_data_sets(self) -> None:
        val = ["val", *self.detect[1:5]]
        self.assert_refused("limit of 2.0 GiB", *val, self.write("all.json", b"{", 3 << 30))
        self.assert_refused("64 deep", *val, self.write("deep.json", b'{"info":' + b"[" * (16 * MIB)))
        self.assert_refused("limit of 4.0 MiB", *val, self.write("data.yaml", b"", 1 << 30))
        yaml = self.write("data.yaml", b"val: list.txt\nnames: [a]\n")
        self.write("list.txt", b"", 1 << 30)
        self.assert_refused("limit of 64.0 MiB", *val, yaml)
        self.write("list.txt", b"a.png")
        self.write("a.txt", b"", 1 << 30)
        self.assert_refused("limit of 16.0 MiB", *val, yaml)

    def test_settings(self) -> None:
        head = self.write("head.yaml", b"", 1 << 30)
        self.assert_refused("limit of 64.0 KiB", *self.detect, "--head", head, "a.png", status=2)
        self.assert_refused("limit of 256.0 KiB", "watch", self.write("watch.yaml", b"", 1 << 30))
        self.assert_refused("64 deep", "watch", self.write("watch.yaml", b"cameras: " + b"[" * 200_000))
        self.write("watch.yaml", b"cameras: {gate: {source: a.png, plates: {}}}\nallow_list: list.csv")
        for cause, content, size in (("limit of 512.0 KiB", b"", 1 << 30), ("5000", b"AB123CD\n" * 5001, 0)):
            self.write("list.csv", content, size)
            self.assert_refused(cause, "watch", "watch.yaml", "--check")

    def test_lists_and_logs(self) -> None:
        self.assert_refused("limit of 64.0 KiB", *self.detect, self.write("all.streams", b"", 1 << 30))
        self.assert_refused("limit of 64.0 MiB", "cow", "@" + self.write("list", b"", 1 << 30))
        self.assert_refused("line of over 1 MiB", "mem", "ltrace", self.write("log", b"malloc(1" * MIB, 1 << 30))
        self.assert_refused("limit of 1.0 GiB", "mem", "report", self.write("heap.json", b"{", (1 << 30) + 1))
        self.assert_refused("deep", "mem", "report", self.write("heap.json", b'{"format":' + b"[" * (16 * MIB)))


if __name__ == "__main__":
    unittest.main()
