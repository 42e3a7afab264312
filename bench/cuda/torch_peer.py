"""Times a detector's layers in PyTorch on cuDNN: in float16, with channels last, as one CUDA graph.

It runs from the fitted input to the head's last convolutions, and prints a line of JSON for each model and batch.
It needs the packages torch and onnx, and exits with 77 if either or a GPU is missing.
"""

import argparse
import json
import statistics
import sys
from pathlib import Path

SKIPPED = 77

try:
    import torch
    from torch_layers import Layers
except ModuleNotFoundError as missing:
    print(f"{sys.executable} lacks the package {missing.name}", file=sys.stderr)
    sys.exit(SKIPPED)

# As in networks.cpp.
WARM_UP_RUNS = 5
TIMED_RUNS = 31
# Of the largest value of a head. A layer that is wrong, or has overflowed, is off by about all of it.
MOST_HALF_ERROR = 0.05


def require_agreement(heads: list[torch.Tensor], exact_heads: list[torch.Tensor]) -> None:
    for head, exact in zip(heads, exact_heads, strict=True):
        error = float((head[:1].float().cpu() - exact).abs().max() / exact.abs().max())
        if not error <= MOST_HALF_ERROR:
            sys.exit(f"error: PyTorch's float16 differs from its float32 by {error:.3f} of the largest value")


def median_ms(recording: torch.cuda.CUDAGraph) -> float:
    times = []
    for _ in range(WARM_UP_RUNS + TIMED_RUNS):
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        recording.replay()
        stop.record()
        stop.synchronize()
        times.append(float(start.elapsed_time(stop)))
    return statistics.median(times[WARM_UP_RUNS:])


def time_model(model: Path, batch: int) -> float:
    layers = Layers(model, "cuda", torch.float16)
    images = torch.rand(batch, *layers.input_shape[1:])
    on_gpu = images.to("cuda", torch.float16).contiguous(memory_format=torch.channels_last)
    # cuDNN tries its algorithms in these runs, which PyTorch wants on another stream than the default one.
    side_stream = torch.cuda.Stream()
    side_stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side_stream):
        for _ in range(3):
            layers(on_gpu)
    torch.cuda.current_stream().wait_stream(side_stream)
    recording = torch.cuda.CUDAGraph()
    with torch.cuda.graph(recording):
        heads = layers(on_gpu)
    milliseconds = median_ms(recording)
    require_agreement(heads, Layers(model, "cpu", torch.float32)(images[:1]))
    return milliseconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 16])
    options = parser.parse_args()
    if not torch.cuda.is_available():
        print(f"PyTorch {torch.__version__} finds no GPU", file=sys.stderr)
        sys.exit(SKIPPED)
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    version = f"PyTorch {torch.__version__} with cuDNN {torch.backends.cudnn.version()}"
    for model in options.models:
        for batch in options.batches:
            result = {"model": str(model), "batch": batch, "ms": time_model(model, batch), "by": version}
            print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
