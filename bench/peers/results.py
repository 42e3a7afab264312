"""Turns the measurements into the tables and the plot of docs/performance.md."""

import os
import platform
import re
from collections.abc import Iterable
from pathlib import Path
from statistics import median
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

Rounds = dict[str, list[Any]]  # Each contestant's JSON, a round at a time.
Results = dict[tuple[str, int], Rounds]  # By model and thread count.

BUDGETS = ("16M", "18M", "20M", "24M")
BEGIN, END = "<!-- bench/compare writes from here -->", "<!-- to here -->"
MIB = 1 << 20
LATENCY, PEAK = "latency_ms_median", "peak_rss_bytes"
ENGINES = {
    "thimble": "thimble",
    "onnxruntime": "ONNX Runtime",
    "onnxruntime-lean": "ONNX Runtime, arena off",
    "openvino": "OpenVINO",
    "ncnn": "ncnn",
}
MODELS = {
    "yolov5n": "YOLOv5n",
    "yolov8n": "YOLOv8n",
    "yolox-nano": "YOLOX-Nano",
    "yolov5s": "YOLOv5s",
    "yolo11n": "YOLO11n",
    "resnet18": "ResNet-18",
    "mobilenet_v2": "MobileNetV2",
    "yolo11n-int8": "YOLO11n in dynamic int8",
}
# Those that matter to narrow types, by their flags in /proc/cpuinfo.
INSTRUCTION_SETS = {
    "x86_64": {
        "avx2": "AVX2",
        "avx512bw": "AVX-512",
        "avx_vnni": "AVX-VNNI",
        "avx512_vnni": "AVX-512 VNNI",
        "avx512_bf16": "AVX-512 BF16",
        "amx_int8": "AMX",
    },
    "aarch64": {"asimd": "NEON", "asimddp": "dot products", "asimdhp": "float16 arithmetic", "i8mm": "I8MM"},
}


def typical(rounds: Rounds, name: str, key: str = LATENCY) -> float:
    """A peak leaves out the decoded picture that `thimble bench` keeps, since `thimble detect` streams it."""
    return float(median(run[key] - (run.get("picture_bytes", 0) if key == PEAK else 0) for run in rounds[name]))


def cell(rounds: Rounds, name: str, key: str = LATENCY) -> str:
    return f"{typical(rounds, name, key) / (MIB if key == PEAK else 1):.1f}" if name in rounds else "-"


def ratio(rounds: Rounds, name: str, rivals: Iterable[str] = ("onnxruntime", "openvino"), key: str = LATENCY) -> str:
    """Against the rival that is faster overall, paired round by round: the median, and the range."""
    rival = min((rival for rival in rivals if rival in rounds), key=lambda rival: typical(rounds, rival, key))
    ratios = [ours[key] / theirs[key] for ours, theirs in zip(rounds[name], rounds[rival], strict=True)]
    return f"**{median(ratios):.2f}** ({min(ratios):.2f} to {max(ratios):.2f})"


def table(headings: list[str], rows: Iterable[list[str]], ends_in_text: bool = False) -> str:
    rule = ["---"] + ["--:"] * (len(headings) - 2) + ["---" if ends_in_text else "--:"]
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *rows))


def machine() -> str:
    fields = dict(re.findall(r"^(model name|cpu family)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M))
    family = f" (family {fields['cpu family']})" if "cpu family" in fields else ""
    return f"{len(os.sched_getaffinity(0))} cores of {fields.get('model name', platform.machine())}{family}"


def instruction_sets() -> dict[str, bool]:
    """Whether this CPU has each."""
    flags = Path("/proc/cpuinfo").read_text().split()
    return {name: flag in flags for flag, name in INSTRUCTION_SETS.get(platform.machine(), {}).items()}


def versions(*packages: str) -> str:
    names = ENGINES | {"ai-edge-litert": "LiteRT"}
    pins = dict(re.findall(r"([\w-]+)==(\S+)", Path(__file__).with_name("requirements.txt").read_text()))
    return ", ".join(f"{names[package]} {pins[package]}" for package in packages)


def time_table(results: Results) -> str:
    engines = [name for name in ENGINES if name != "onnxruntime-lean"]
    rows = []
    for (model, threads), rounds in results.items():
        for name, work in (("thimble", MODELS[model]), ("1080p", f"{MODELS[model]}, 1080p pixels to boxes")):
            if name in rounds:
                peers = [cell(rounds, peer) for peer in engines[1:]]
                rows.append([work, str(threads), cell(rounds, name), *peers, ratio(rounds, name)])
    return table(["Milliseconds", "Threads", *(ENGINES[name] for name in engines), "Ratio"], rows)


def memory_table(results: Results) -> str:
    by_model = {model: rounds for (model, _), rounds in results.items()}
    rows = [[MODELS[model], *(cell(rounds, name, PEAK) for name in ENGINES)] for model, rounds in by_model.items()]
    return table(["Peak RSS, MiB", *ENGINES.values()], rows)


def budget_section(rounds: Rounds, threads: int) -> list[str]:
    plans = {f"`--budget {budget}`": budget for budget in BUDGETS} | {"No budget, packed file": "packed"}
    rows = [
        [label, cell(rounds, name), cell(rounds, name, PEAK), ratio(rounds, name, ["onnxruntime"])]
        for label, name in plans.items()
    ]
    start = "first_result_ms"
    others = [
        [
            "Start to first result, packed file",
            *(cell(rounds, name, start) for name in ("packed", "onnxruntime")),
            ratio(rounds, "packed", ["onnxruntime"], start),
        ],
        [
            "Tensor to tensor, beside a busy process",
            *(cell(rounds, f"{name} busy") for name in ("thimble", "onnxruntime")),
            ratio(rounds, "thimble busy", ["onnxruntime busy"]),
        ],
    ]
    return [
        f"YOLOv5n at {threads} threads, from the pixels of `bus.jpg` to boxes, against ONNX Runtime's inference alone:",
        table(["Plan", "Milliseconds", "Peak RSS less the pixels, MiB", "Ratio"], rows),
        table(["Milliseconds", "thimble", "ONNX Runtime", "Ratio"], others),
    ]


def write_up(results: Results, rounds: int, runs: int) -> str:
    parts = [
        f"Measured by `bench/compare` on {machine()}, beside {versions('onnxruntime', 'openvino', 'ncnn')}.\n"
        "All run float32 at batch 1, from an NCHW input to the whole output, and agree with ONNX Runtime within 1e-3.\n"
        f"The engines take turns for {rounds} rounds; a turn is a fresh process and the median of {runs} runs.\n"
        "The ratio is thimble's time over that of the faster of ONNX Runtime and OpenVINO, paired by round, with its\n"
        "range. In every row the peers' time is inference alone. A dash marks a peer that failed or disagreed.\n"
        "YOLOv5s, YOLO11n and the classifiers have random weights.",
        time_table(results),
        "thimble's memory and start-up time are those of its whole process, input and output tensors included. The\n"
        "peers run under Python, so theirs count only from after their library is loaded, which favours them.",
        memory_table(results),
    ]
    for (_, threads), measured in results.items():
        if "packed" in measured:
            parts += budget_section(measured, threads)
    return "\n\n".join([*parts, "![Time against peak memory for each engine](time-against-memory.svg)"])


def draw_model(axes: Any, model: str, rounds: Rounds) -> None:
    def points(names: Iterable[str]) -> tuple[list[float], list[float]]:
        return [typical(rounds, name, PEAK) / MIB for name in names], [typical(rounds, name) for name in names]

    for index, (name, label) in enumerate(ENGINES.items()):
        if name in rounds:
            axes.plot(*points([name]), "osD^v"[index], color=f"C{index}", label=label)
    if "packed" in rounds:
        axes.plot(*points(BUDGETS), ".-", color="C0", label="thimble, pixels to boxes, by budget")
    axes.set(title=MODELS[model], xlim=(0, axes.get_xlim()[1] * 1.05), ylim=(0, axes.get_ylim()[1] * 1.1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def draw_plot(results: Results, path: Path) -> None:
    threads = max(threads for _, threads in results)
    models = [model for model, count in results if count == threads]
    columns = min(len(models) + 1, 4)
    lines = len(models) // columns + 1
    figure = Figure(figsize=(2.9 * columns, 2.6 * lines), layout="constrained")
    panels = figure.subplots(lines, columns, squeeze=False).flatten()
    for axes, model in zip(panels, models, strict=False):
        draw_model(axes, model, results[model, threads])
    for axes in panels[len(models) :]:
        axes.set_axis_off()
    panels[len(models)].legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False, fontsize=9)
    figure.supxlabel("Peak RSS, MiB")
    figure.supylabel(f"Milliseconds at {threads} threads")
    path.parent.mkdir(exist_ok=True)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "thimble"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def write_section(path: Path, text: str, begin: str = BEGIN) -> None:
    """Replaces what stands between the two markers, which are added if the page lacks them."""
    page = path.read_text() if path.exists() else "# Performance\n"
    if begin not in page:
        page += f"\n## Beside other engines\n\n{begin}\n{END}\n"
    before, rest = page.split(begin)
    path.write_text(f"{before}{begin}\n\n{text}\n\n{rest[rest.index(END) :]}")
