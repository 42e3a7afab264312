"""Turns the measurements of int8 and half precision into their tables in docs/performance.md."""

from dataclasses import dataclass, field
from typing import Any

from results import ENGINES, MODELS, Results, Rounds, cell, instruction_sets, machine, ratio, table, typical, versions

BEGIN = "<!-- bench/compare writes int8 and half precision from here -->"
PEERS = {"onnxruntime": ENGINES["onnxruntime"], "openvino-default": ENGINES["openvino"], "litert": "LiteRT"}
AGREEMENTS = {"int8": "int8", "int7": "int8, 7-bit weights", "half": "half"}


@dataclass(frozen=True)
class Row:
    work: str
    """Any {} in it stands for the fastest of `ours`."""
    ours: list[str]
    rivals: list[str]


@dataclass
class NarrowResults:
    rows: dict[str, list[Row]] = field(default_factory=dict)
    times: Results = field(default_factory=dict)
    settings: dict[tuple[str, str], Any] = field(default_factory=dict)
    """What each peer says of itself, by model and contestant."""
    agreements: dict[str, dict[str, float]] = field(default_factory=dict)
    detect_peak_kib: int | None = None


def fastest(rounds: Rounds, names: list[str]) -> str | None:
    return min((name for name in names if name in rounds), key=lambda name: typical(rounds, name), default=None)


def rival_label(name: str, settings: dict[str, Any]) -> str:
    engine, _, file = name.partition(", ")
    computes_in = f", in {settings['type']}" if "type" in settings else ""
    return f"{PEERS[engine]}: {file}{computes_in}" if engine in PEERS else name


def time_table(results: NarrowResults) -> str:
    lines = []
    for model, rows in results.rows.items():
        for row in rows:
            for (measured, threads), rounds in results.times.items():
                if measured != model or (ours := fastest(rounds, row.ours)) is None:
                    continue
                line = [f"{MODELS[model]}, {row.work.format(ours)}", str(threads), cell(rounds, ours), "-", "-", "-"]
                if (rival := fastest(rounds, row.rivals)) is not None:
                    label = rival_label(rival, results.settings.get((model, rival), {}))
                    line[3:] = cell(rounds, rival), ratio(rounds, ours, [rival]), label
                lines.append(line)
    headings = ["Milliseconds", "Threads", "thimble", "Peer", "Ratio", "The fastest peer, and its file"]
    return table(headings, lines, ends_in_text=True)


def agreement_table(results: NarrowResults) -> str:
    rows = [
        [MODELS[model], *(f"{scores[kind]:.3f}" if kind in scores else "-" for kind in AGREEMENTS)]
        for model, scores in results.agreements.items()
    ]
    return table(["Agreement with float32", *AGREEMENTS.values()], rows)


def thimbles_half(results: NarrowResults) -> str:
    """A sentence, since what half means depends on the CPU."""
    turns = [rounds["half"][0] for rounds in results.times.values() if "half" in rounds]
    return (
        f"\nthimble's half precision here is {turns[0]['types'][0]['name']}, with `{turns[0]['target']}`."
        if turns
        else ""
    )


def write_up_narrow(results: NarrowResults, rounds: int, runs: int) -> str:
    present = [name for name, is_present in instruction_sets().items() if is_present]
    absent = [name for name in instruction_sets() if name not in present]
    parts = [
        f"Measured on {machine()},\nbeside {versions('onnxruntime', 'openvino', 'ai-edge-litert')}.\n"
        f"The CPU has {', '.join(present) or 'no narrow arithmetic'}{'; it lacks ' * bool(absent)}{', '.join(absent)}."
        f"{thimbles_half(results)}\n"
        f"The engines take turns for {rounds} rounds, and a turn is the median of {runs} runs. The ratio is thimble's"
        " time over the\nfastest peer's, paired by round, with its range. Rows are tensor to tensor unless they say"
        " otherwise.",
        time_table(results),
        agreement_table(results),
    ]
    if results.detect_peak_kib is not None:
        parts.append(
            f"`thimble detect` on `bus.jpg` with the int8 YOLOv5n peaks at {results.detect_peak_kib / 1024:.1f} MiB,"
            " with 2 threads and no budget: the\nhighest of three runs by `/usr/bin/time`."
        )
    return "\n\n".join(parts)
