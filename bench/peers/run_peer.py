"""Times one peer on one model, in a process of its own, and prints the keys that `thimble bench --json` prints.

usage: run_peer.py ENGINE MODEL INPUT.npy THREADS RUNS [OUTPUT.npy]

For ONNX Runtime, the input may be an .npz file, with a tensor for each of the model's inputs by name.
With - for RUNS it prints its settings, and then times as many runs as each line of its standard input says.

The clock and the memory count both start once the engine's library is imported, so that a peer is charged neither
for Python nor for its own binding. That leaves out some of its code, which flatters it.
"""

import importlib
import json
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

WARM_UPS = 2

# Runs the model and gives its first output in the engine's own type, without a copy.
Infer = Callable[[], Any]

# What the engine says that it has chosen.
chosen_settings: dict[str, Any] = {}


def load_onnxruntime(ort: Any, model: str, tensor: Any, threads: int, arena: bool = True) -> Infer:
    ort.disable_telemetry_events()
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = arena
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feed = {session.get_inputs()[0].name: tensor} if isinstance(tensor, np.ndarray) else dict(tensor)
    return lambda: session.run(None, feed)[0]


def load_onnxruntime_lean(ort: Any, model: str, tensor: Any, threads: int) -> Infer:
    return load_onnxruntime(ort, model, tensor, threads, arena=False)


def start_openvino(openvino: Any, model: str, tensor: Any, threads: int, **settings: str) -> tuple[Any, Infer]:
    wanted = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, **settings}
    compiled = openvino.Core().compile_model(model, "CPU", wanted)
    request = compiled.create_infer_request()
    request.set_input_tensor(openvino.Tensor(tensor, shared_memory=True))
    return compiled, lambda: request.infer(share_outputs=True)[0]


def load_openvino(openvino: Any, model: str, tensor: Any, threads: int) -> Infer:
    return start_openvino(openvino, model, tensor, threads, INFERENCE_PRECISION_HINT="f32")[1]


def load_openvino_default(openvino: Any, model: str, tensor: Any, threads: int) -> Infer:
    compiled, infer = start_openvino(openvino, model, tensor, threads)
    layers = [
        {key: layer.get_rt_info()[key].astype(str) for key in ("layerType", "primitiveType", "runtimePrecision")}
        for layer in compiled.get_runtime_model().get_ops()
    ]
    types = Counter(layer["runtimePrecision"] for layer in layers if layer["layerType"] == "Convolution")
    commonest = types.most_common(1)[0][0]
    names = {"f32": "float32", "f16": "float16", "bf16": "bfloat16", "u8": "int8", "i8": "int8"}
    chosen_settings["type"] = names.get(commonest, commonest)
    chosen_settings["kernels"] = sorted({layer["primitiveType"] for layer in layers})
    return infer


def load_litert(litert: Any, model: str, tensor: Any, threads: int) -> Infer:
    """From int8 pixels to raw heads, with XNNPACK, which is its default."""
    network = litert.Interpreter(model, num_threads=threads)
    network.allocate_tensors()
    pixels = np.round(tensor.transpose(0, 2, 3, 1) * 255 - 128).astype(np.int8)
    network.set_tensor(network.get_input_details()[0]["index"], pixels)
    if not any(operator["op_name"] == "DELEGATE" for operator in network._get_ops_details()):
        sys.exit("LiteRT did not use XNNPACK")
    invoke: Infer = network.invoke
    return invoke


def load_ncnn(ncnn: Any, model: str, tensor: Any, threads: int) -> Infer:
    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_vulkan_compute = net.opt.use_bf16_storage = False
    net.opt.use_fp16_storage = net.opt.use_fp16_packed = net.opt.use_fp16_arithmetic = False
    if net.load_param(model) != 0 or net.load_model(str(Path(model).with_suffix(".bin"))) != 0:
        sys.exit(f"ncnn cannot load {model}")
    picture = ncnn.Mat(tensor[0]).clone()

    def infer() -> Any:
        with net.create_extractor() as extractor:
            extractor.input("in0", picture)
            status, output = extractor.extract("out0")
        if status != 0:
            sys.exit(f"ncnn cannot run {model}")
        return output

    return infer


ENGINES: dict[str, tuple[str, Callable[[Any, str, Any, int], Infer]]] = {
    "onnxruntime": ("onnxruntime", load_onnxruntime),
    "onnxruntime-lean": ("onnxruntime", load_onnxruntime_lean),
    "openvino": ("openvino", load_openvino),
    "openvino-default": ("openvino", load_openvino_default),
    "litert": ("ai_edge_litert.interpreter", load_litert),
    "ncnn": ("ncnn", load_ncnn),
}


def status_bytes(key: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(key))


def milliseconds(action: Callable[[], Any]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1e3


def latencies(infer: Infer, runs: int) -> dict[str, float]:
    times = [milliseconds(infer) for _ in range(WARM_UPS + runs)][WARM_UPS:]
    return {"latency_ms_min": min(times), "latency_ms_median": statistics.median(times)}


def take_turns(infer: Infer) -> None:
    print(json.dumps(chosen_settings), flush=True)
    for line in sys.stdin:
        print(json.dumps(latencies(infer, int(line))), flush=True)


def main() -> None:
    engine, model, input_path, threads, runs, *output_path = sys.argv[1:]
    module_name, load = ENGINES[engine]
    module = importlib.import_module(module_name)
    resident_before = status_bytes("VmRSS:")
    tensor = np.load(input_path)

    start = time.perf_counter()
    infer = load(module, model, tensor, int(threads))
    if runs == "-":
        np.save(output_path[0], np.array(infer()))
        return take_turns(infer)
    infer()
    first_result_ms = (time.perf_counter() - start) * 1e3
    result = {
        "engine": engine,
        **latencies(infer, int(runs)),
        "first_result_ms": first_result_ms,
        "peak_rss_bytes": status_bytes("VmHWM:") - resident_before,
    }
    if output_path:
        np.save(output_path[0], np.array(infer()))
    print(json.dumps(result))


if __name__ == "__main__":
    main()
