"""Times one peer on one model, in a process of its own, and prints the keys that `thimble bench --json` prints.

usage: run_peer.py ENGINE MODEL INPUT.npy THREADS RUNS [OUTPUT.npy]

The clock and the memory count both start once the engine's library is imported, so that a peer is charged neither
for Python nor for its own binding. That leaves out some of its code, which flatters it.
"""

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

WARM_UPS = 2

# Runs the model and gives its first output in the engine's own type, without a copy.
Infer = Callable[[], Any]


def load_onnxruntime(ort: Any, model: str, tensor: Any, threads: int, arena: bool = True) -> Infer:
    ort.disable_telemetry_events()
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = arena
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feed = {session.get_inputs()[0].name: tensor}
    return lambda: session.run(None, feed)[0]


def load_onnxruntime_lean(ort: Any, model: str, tensor: Any, threads: int) -> Infer:
    return load_onnxruntime(ort, model, tensor, threads, arena=False)


def load_openvino(openvino: Any, model: str, tensor: Any, threads: int) -> Infer:
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    request.set_input_tensor(openvino.Tensor(tensor, shared_memory=True))
    return lambda: request.infer(share_outputs=True)[0]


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
    "ncnn": ("ncnn", load_ncnn),
}


def status_bytes(key: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(key))


def milliseconds(action: Callable[[], Any]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1e3


def main() -> None:
    engine, model, input_path, threads, runs, *output_path = sys.argv[1:]
    module_name, load = ENGINES[engine]
    module = importlib.import_module(module_name)
    resident_before = status_bytes("VmRSS:")
    tensor = np.load(input_path)

    start = time.perf_counter()
    infer = load(module, model, tensor, int(threads))
    infer()
    first_result_ms = (time.perf_counter() - start) * 1e3
    times = [milliseconds(infer) for _ in range(WARM_UPS + int(runs))][WARM_UPS:]
    result = {
        "engine": engine,
        "latency_ms_min": min(times),
        "latency_ms_median": statistics.median(times),
        "first_result_ms": first_result_ms,
        "peak_rss_bytes": status_bytes("VmHWM:") - resident_before,
    }
    if output_path:
        np.save(output_path[0], np.array(infer()))
    print(json.dumps(result))


if __name__ == "__main__":
    main()
