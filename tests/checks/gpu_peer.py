"""The GPU benchmark's PyTorch peer and generated models, on the CPU: gpu_peer.py FOLDER_OF_THOSE_MODELS CORPUS_MODELS

The peer must compute the head's tensors as ONNX Runtime does, and each generated model must have a real one's layers.
"""

import sys
import unittest
from collections import Counter
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench/cuda"))
from torch_layers import Layers, layers_before_decoding

GENERATED, REAL = map(Path, sys.argv[1:3])
HEADS = {"yolov5n": 3, "yolov8n": 6}


def exact_tensors(path: Path, names: list[str], image: torch.Tensor) -> list[torch.Tensor]:
    model = onnx.load(path)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return [torch.tensor(each) for each in session.run(names, {model.graph.input[0].name: image.numpy()})]


def work_of(path: Path) -> Counter[Any]:
    """Each layer's operator, and the shapes of its results and of any weights."""
    graph = onnx.load(path).graph
    nodes = layers_before_decoding(graph, graph.input[0].name)[0]
    names = [name for node in nodes for name in node.output]
    tensors = exact_tensors(path, names, torch.zeros(1, 3, 640, 640))
    shapes = {name: tuple(tensor.shape) for name, tensor in zip(names, tensors, strict=True)}
    shapes |= {each.name: tuple(each.dims) for each in graph.initializer}
    return Counter(
        (node.op_type, *(shapes[name] for name in [*node.output, *(node.input[1:] if node.op_type == "Conv" else [])]))
        for node in nodes
    )


class Peer(unittest.TestCase):
    def test_it_computes_the_heads(self) -> None:
        for name, heads in HEADS.items():
            for path in (GENERATED / f"random-{name}.onnx", REAL / f"{name}.onnx"):
                layers = Layers(path, "cpu", torch.float32)
                self.assertEqual(len(layers.head_names), heads)
                image = torch.rand(layers.input_shape, generator=torch.Generator().manual_seed(1))
                for found, exact in zip(layers(image), exact_tensors(path, layers.head_names, image), strict=True):
                    self.assertLess(float((found - exact).abs().max() / exact.abs().max()), 1e-4, path)

    def test_the_generated_models_are_as_much_work_as_the_real_ones(self) -> None:
        for name in HEADS:
            self.assertEqual(work_of(GENERATED / f"random-{name}.onnx"), work_of(REAL / f"{name}.onnx"))

    def test_it_refuses_what_it_would_leave_out(self) -> None:
        with self.assertRaisesRegex(ValueError, "has no form for"):
            Layers(REAL / "yolo11n-pose.onnx", "cpu", torch.float32)
        with self.assertRaisesRegex(ValueError, "one input size"):
            Layers(REAL / "yolov5n-dynamic.onnx", "cpu", torch.float32)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
