"""Runs conv_bench, keeps its results in the build folder, and writes the tables of docs/convolution.md."""

import argparse
import json
import os
import re
import subprocess
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "build" / "bench" / "conv"
PAGE = ROOT / "docs" / "convolution.md"
BEGIN, END = "<!-- bench/convolution writes from here -->", "<!-- to here -->"

OURS = ["direct", "mec", "winograd2", "winograd4", "mec-blas", "im2col-blas", "fft"]
ALL = [*OURS, "onednn"]
LOWERING = ["im2col-blas", "mec-blas", "mec"]
FORMS = [f"{name}/{form}" for name in ("mec", "mec-blas") for form in ("per-image", "across-batch")]
SETTINGS = {
    f"batch{batch}-threads{threads}": f"Batch {batch}, {threads} thread{'s' * (threads > 1)}"
    for batch in (1, 32)
    for threads in (1, 2)
}
PARTS = {
    "batch1-threads1": ["--rounds=7", *ALL],
    "batch1-threads2": ["--rounds=7", "--threads=2", *ALL],
    "batch32-threads1": ["--rounds=3", "--batch=32", *ALL],
    "batch32-threads2": ["--rounds=3", "--batch=32", "--threads=2", *ALL],
    "strides": ["--rounds=7", "--layer=1", *(f"--stride={stride}" for stride in range(1, 11)), *LOWERING],
    "forms": ["--rounds=3", "--batch=32", "--threads=2", *(f"--layer={n}" for n in (1, 5, 6, 9, 10, 11, 12)), *FORMS],
}

Results = dict[str, Any]  # One layer's, by algorithm.


def cpu_field(name: str) -> str:
    match = re.search(rf"^{name}\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M)
    return match[1] if match else ""


def measure(part: str) -> None:
    environment = dict(os.environ)
    # An old OpenBLAS, or an inherited setting, may pick narrower kernels, which would handicap the algorithms on BLAS.
    if "avx512vl" in cpu_field("flags").split():
        environment["OPENBLAS_CORETYPE"] = "SkylakeX"
    done = subprocess.run([FOLDER / "conv_bench", *PARTS[part]], env=environment, stdout=subprocess.PIPE, check=True)
    (FOLDER / f"{part}.jsonl").write_bytes(done.stdout)


def read(part: str) -> list[Any]:
    return [json.loads(line) for line in (FOLDER / f"{part}.jsonl").read_text().splitlines()]


def grouped(part: str, key: str = "layer") -> dict[str, Results]:
    groups: dict[str, Results] = {}
    for result in read(part)[1:]:
        groups.setdefault(str(result[key]), {})[result["algorithm"]] = result
    return groups


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---", *["--:"] * (len(headings) - 1)], *rows]
    return f"### {title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines)


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 or value == 0 else f"{value:#.3g}"


def ratio(results: Results, name: str, other: str, field: str = "ms") -> float:
    return float(results[name][field] / results[other][field])


def best(results: Results) -> str:
    return min((name for name in OURS if name in results), key=lambda name: results[name]["ms"])


def chosen(results: Results) -> str:
    return next(name for name in results if results[name]["chosen"])


def summary() -> str:
    ratios: dict[str, Callable[[Results], float]] = {
        "Time, our best / oneDNN": lambda r: ratio(r, best(r), "onednn"),
        "Time, the choice of `fastest()` / oneDNN": lambda r: ratio(r, chosen(r), "onednn"),
        "Time, `direct` / oneDNN": lambda r: ratio(r, "direct", "onednn"),
        "Time, `mec-blas` / `im2col-blas`": lambda r: ratio(r, "mec-blas", "im2col-blas"),
        "Time, `mec` / `im2col-blas`": lambda r: ratio(r, "mec", "im2col-blas"),
        "Workspace, `mec-blas` / `im2col-blas`": lambda r: ratio(r, "mec-blas", "im2col-blas", "workspace_bytes"),
    }
    rows = [
        [name, *(f"{geometric_mean(map(of, grouped(part).values())):.2f}" for part in SETTINGS)]
        for name, of in ratios.items()
    ]
    return table("Geometric means over the twelve layers", ["", *SETTINGS.values()], rows)


def layer_table(title: str, part: str, names: Sequence[str], field: str, unit: float = 1) -> str:
    def cell(results: Results, name: str) -> str:
        if name not in results:
            return ""
        text = figure(results[name][field] / unit)
        return f"**{text}**" if field == "ms" and results[name]["chosen"] else text

    rows = ([layer, *(cell(results, name) for name in names)] for layer, results in grouped(part).items())
    return table(title, ["Layer", *names], rows)


def stride_table() -> str:
    rows = (
        [
            stride,
            *(figure(results[name]["ms"]) for name in LOWERING),
            *(figure(results[name]["workspace_bytes"] / 2**20) for name in LOWERING[:2]),
        ]
        for stride, results in grouped("strides", "stride").items()
    )
    headings = ["Stride", *(f"{name}, ms" for name in LOWERING), "im2col, MiB", "MEC, MiB"]
    return table("cv1 at each stride: batch 1, 1 thread", headings, rows)


def report() -> str:
    versions = read("batch1-threads1")[0]
    machine = (
        f"Measured on {cpu_field('model name')} (family {cpu_field('cpu family')}), {len(os.sched_getaffinity(0))} "
        f"cores, with the `{versions['kernels']}` kernels, oneDNN {versions['onednn']} and `{versions['openblas']}`."
    )
    sections = [
        machine,
        summary(),
        *(layer_table(f"{title}: milliseconds", part, ALL, "ms") for part, title in SETTINGS.items()),
        layer_table("Workspace in MiB: batch 1, 1 thread", "batch1-threads1", ALL, "workspace_bytes", 2**20),
        layer_table("Workspace in MiB: batch 32, 1 thread", "batch32-threads1", ALL, "workspace_bytes", 2**20),
        layer_table("Prepared weights in MiB", "batch1-threads1", ALL, "weight_bytes", 2**20),
        stride_table(),
        layer_table("MEC's two batch forms: batch 32, 2 threads, milliseconds", "forms", FORMS, "ms"),
    ]
    return "\n\n".join(sections)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/convolution", description=__doc__)
    parser.add_argument("--only", action="append", choices=list(PARTS), help="measure just this part; may repeat")
    for part in parser.parse_args().only or PARTS:
        print(f"Measuring {part}", flush=True)
        measure(part)
    if missing := [part for part in PARTS if not (FOLDER / f"{part}.jsonl").exists()]:
        print(f"{PAGE.name} is unchanged until these are measured too: {', '.join(missing)}")
        return
    before, _, rest = PAGE.read_text().partition(BEGIN)
    PAGE.write_text(f"{before}{BEGIN}\n\n{report()}\n\n{END}{rest.partition(END)[2]}")
    print(summary())


if __name__ == "__main__":
    main()
