"""Prints the GPU engine's time and host memory beside their peers' and the targets, as one Markdown table.

The peers are torch_peer.py, run by $THIMBLE_TORCH_PYTHON or else this Python, and a CUDA program that does nothing.
A target that is missed is no failure, and neither is the lack of PyTorch.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PICTURE = HERE.parents[1] / "examples/car.jpg"
SKIPPED = 77
MOST_RATIO_BY_BATCH = {1: 0.5, 16: 1.0}
MOST_EXTRA_MIB = 60

Times = dict[tuple[str, int], Any]


def times_in(lines: str) -> Times:
    return {(each["model"], each["batch"]): each for each in map(json.loads, lines.splitlines())}


def peer_times(models: list[str]) -> tuple[Times, str, bool]:
    """Also a note on the peer, and whether it has failed."""
    python = os.environ.get("THIMBLE_TORCH_PYTHON", sys.executable)
    command = [python, "-B", str(HERE / "torch_peer.py"), *models, "--batches", *map(str, MOST_RATIO_BY_BATCH)]
    peer = subprocess.run(command, capture_output=True, text=True, check=False)
    times, last_words = times_in(peer.stdout), peer.stderr.strip().rpartition("\n")[2]
    if peer.returncode == 0:
        return times, f"{next(iter(times.values()))['by']}, as one CUDA graph", False
    if peer.returncode == SKIPPED:
        return times, f"not timed, since {last_words}. THIMBLE_TORCH_PYTHON can name another Python", False
    print(peer.stderr, file=sys.stderr)
    return times, f"failed with status {peer.returncode}: {last_words}", True


def peak_mib(*command: object) -> float:
    """Through GNU time, because a child's peak starts at the size of its parent."""
    with tempfile.NamedTemporaryFile("r") as peak:
        timed = ["/usr/bin/time", "-o", peak.name, "-f", "%M", *map(str, command)]
        result = subprocess.run(timed, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            sys.exit(f"error: {command[0]} failed: {result.stderr}")
        return int(peak.read()) / 1024


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def time_row(name: str, batch: int, own_ms: float, peer_ms: float | None) -> list[str]:
    most = MOST_RATIO_BY_BATCH[batch]
    start = [name, f"Batch {batch}, ms", f"{own_ms:.3f}"]
    if peer_ms is None:
        return [*start, "", "", f"{most:.1f}", "no peer"]
    return [*start, f"{peer_ms:.3f}", f"{own_ms / peer_ms:.2f}", f"{most:.1f}", verdict(own_ms / peer_ms <= most)]


def memory_row(name: str, own_mib: float, empty_mib: float) -> list[str]:
    extra = own_mib - empty_mib
    figures = [f"{own_mib:.1f}", f"{empty_mib:.1f}", f"{extra:+.1f}", f"+{MOST_EXTRA_MIB}"]
    return [name, "Peak RSS, MiB", *figures, verdict(extra <= MOST_EXTRA_MIB)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build")
    parser.add_argument("--empty", type=Path, help="the program that does nothing, if not the build's")
    parser.add_argument("--runs", type=int, default=31)
    options = parser.parse_args()
    programs = options.build / "bench/cuda"

    command = [programs / "cuda_networks", "time", str(options.runs), *options.models]
    timed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if timed.returncode != 0:
        sys.exit(1)
    own = times_in(timed.stdout)
    empty_mib = peak_mib(options.empty or programs / "cuda_empty")
    detect = [options.build / "thimble", "detect", "--device", "cuda", "--precision", "half"]
    # From the second picture on, the launches are a CUDA graph, which takes memory too.
    peaks = {model: peak_mib(*detect, "-m", model, *[PICTURE] * 3) for model in options.models}
    peer, peer_note, has_failed = peer_times(options.models)

    rows = [["Network", "", "thimble", "Peer", "Ratio or excess", "Target", ""], ["---"] * 2 + ["--:"] * 4 + ["---"]]
    for model in options.models:
        for batch in MOST_RATIO_BY_BATCH:
            peer_ms = peer[model, batch]["ms"] if (model, batch) in peer else None
            rows.append(time_row(Path(model).stem, batch, own[model, batch]["ms"], peer_ms))
        rows.append(memory_row(Path(model).stem, peaks[model], empty_mib))
    print("\n".join("| " + " | ".join(row) + " |" for row in rows))
    print(
        f"\n- On {next(iter(own.values()))['by']}, in float16, from the fitted input to the head's last convolutions."
    )
    print(f"- The peer for time: {peer_note}.")
    print("- The peer for memory, beside all of `thimble detect`: a CUDA program that only makes its context.")
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
