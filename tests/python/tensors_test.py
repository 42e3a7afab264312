import unittest
from typing import Any

import numpy as np
from onnx import TensorProto, helper
from python_case import PythonCase, save_model

import thimble


class ModelTest(PythonCase):
    def adder(self) -> thimble.Model:
        nodes = [helper.make_node("Add", ["a", "b"], ["sum"]), helper.make_node("Greater", ["a", "b"], ["more"])]
        describe = helper.make_tensor_value_info
        inputs = [describe("a", TensorProto.INT32, ["rows", 2]), describe("b", TensorProto.INT32, [])]
        outputs = [describe("sum", TensorProto.INT32, None), describe("more", TensorProto.BOOL, None)]
        return thimble.Model(save_model(self.folder / "adder.onnx", nodes, inputs, outputs))

    def test_it_describes_itself(self) -> None:
        model = self.adder()
        whole = np.dtype(np.int32)
        self.assertEqual(model.inputs, (thimble.Input("a", whole, (None, 2)), thimble.Input("b", whole, ())))
        self.assertEqual(model.output_names, ("sum", "more"))
        self.assertEqual(model.metadata, {"names": "{0: 'red', 1: 'green', 2: '蓝'}"})

    def test_any_layout_is_taken_and_results_outlive_the_next_run(self) -> None:
        model = self.adder()
        values = np.arange(6, dtype=np.int32).reshape(3, 2)
        unaligned = np.frombuffer(b"." + values.tobytes(), np.int32, offset=1).reshape(3, 2)
        forms = [values, np.asfortranarray(values), values.astype(">i4"), unaligned, values[::-1], values[:0]]
        results = [model.run({"b": np.int32(2), "a": form}) for form in forms]
        for form, result in zip(forms, results, strict=True):
            self.assertEqual(list(result), ["sum", "more"])
            np.testing.assert_array_equal(result["sum"], form + 2, strict=True)
            np.testing.assert_array_equal(result["more"], form > 2, strict=True)

    def test_a_sole_input_needs_no_name(self) -> None:
        output = thimble.Model(self.model).run(np.full((1, 3, 64, 64), 0.5, np.float32))["output0"]
        np.testing.assert_allclose(output[0, :, 1], [12, 4, 8, 8, 0.5, 0.5, 0.5], atol=1e-6)

    def test_bad_input_is_named(self) -> None:
        model = self.adder()
        a, b = np.zeros((1, 2), np.int32), np.int32(0)
        cases: list[tuple[Any, type[Exception], str]] = [
            (a, thimble.Error, "in a dict"),
            ({"a": a, "c": b}, thimble.Error, r"\['a', 'b'\], not \['a', 'c'\]"),
            ({"a": a.T, "b": b}, thimble.Error, '"a" is 2x1'),
            ({"a": a / 1, "b": b}, thimble.Error, '"a" is float64, and the model takes int32'),
            ({"a": a, "b": "text"}, TypeError, '"b" is <U4'),
            ({"a": a.reshape((1,) * 20 + (2,)), "b": b}, thimble.Error, "more than 8 axes"),
        ]
        for inputs, kind, message in cases:
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                model.run(inputs)
        with self.assertRaises(thimble.BudgetError):
            thimble.Model(self.model, budget="1K").run(np.zeros((1, 3, 64, 64), np.float32))


if __name__ == "__main__":
    unittest.main()
