"""Real models keep the answers and the memory that figures.json records, and the program keeps its size.

Each figure is held in both directions, so that a gain is recorded before it can be lost again. After a change that is
meant to move some, run this file with `--record` and the environment that `ctest -V -R Figures` shows.

No figure depends on the build of a system library. A budget is recorded less the files that its program maps, and the
size of the code, which includes three static libraries, is held only loosely and only for one compiler.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
from colorimeter import ROOT, THIMBLE
from seeded_inputs import write_seeded_inputs

FIGURES = Path(__file__).with_name("figures.json")
RECORDED = json.loads(FIGURES.read_text())
CORPUS = Path(os.environ.get("THIMBLE_SHARED", ROOT.parent / "shared")) / "corpus"
TOOLCHAIN = os.environ.get("THIMBLE_TOOLCHAIN", "")
CAR = ROOT / "examples/car.jpg"
MIB = 1 << 20

# Tiles, and so workspaces and the choice of algorithms, differ from one instruction set to another.
PLANNED_TARGET = "avx2"
# Budgets come in steps of 0.25 MiB, and the heap's own size can tip one over.
BUDGET_MARGIN_MIB = 0.5
CODE_MARGIN = 0.05
SCORE_MARGIN = 0.002
BOX_MARGIN_PIXELS = 0.5
# As a share of an output's root mean square.
OUTPUT_MARGIN = 0.001


def output_of(*command: Any, status: int = 0, target: str = "") -> str:
    # With anything preloaded the static program is not used, whose size depends on the build of the C library.
    environment = os.environ | ({"THIMBLE_TARGET": target, "LD_PRELOAD": "libc.so.6"} if target else {})
    result = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if "but this CPU runs only" in result.stderr:
        raise unittest.SkipTest(f"the plans are recorded for {target}")
    assert result.returncode == status, (command, result.stderr)
    return result.stdout if status == 0 else result.stderr


def loaded_bytes(file: Path | str) -> int:
    headers = output_of("readelf", "--program-headers", "--wide", file)
    return sum(int(size, 16) for size in re.findall(r"^ +LOAD +(?:\S+ +){4}(\S+)", headers, re.MULTILINE))


def less_files_mib(budget_bytes: float, program: Path | str) -> float:
    files = [program, *re.findall(r"(/\S+) \(0x", output_of("ldd", program))]
    return round((budget_bytes - sum(map(loaded_bytes, files))) / MIB, 2)


def path_of(name: str) -> Path:
    return CORPUS / "models" / name.removeprefix("corpus/") if name.startswith("corpus/") else ROOT / name


def summary(values: Any) -> list[float]:
    """The root mean square, the mean, and a sum with random signs, which changes if any values trade places."""
    flat = values.astype(np.float64).ravel()
    signs = np.random.RandomState(0).choice([-1, 1], flat.size)
    return [float(f"{each:.6g}") for each in (np.sqrt(np.mean(flat**2)), flat.mean(), flat @ signs / flat.size**0.5)]


def measure_outputs(name: str) -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory() as folder:
        inputs = write_seeded_inputs(path_of(name), Path(folder))
        output_of(THIMBLE, "run", path_of(name), *inputs, "--output", Path(folder, "out"))
        return {path.stem: summary(np.load(path)) for path in sorted(Path(folder, "out").iterdir())}


def measure_boxes(name: str) -> list[Any]:
    picture = CORPUS / "images/common/bus.jpg" if name.startswith("corpus/") else CAR
    command = ["plates"] if name == "plates" else ["detect", "--model", path_of(name)]
    return list(json.loads(output_of(THIMBLE, *command, picture))["detections"])


def measure_plan(name: str) -> dict[str, float]:
    if name == "plates":
        refusal = output_of(THIMBLE, "plates", CAR, "--threads=2", "--budget=1M", status=3, target=PLANNED_TARGET)
        budget_bytes = float(re.findall(r"the smallest budget that works is ([\d.]+)M", refusal)[0]) * MIB
        return {"budget_mib": less_files_mib(budget_bytes, Path(THIMBLE).parent / "libexec/thimble/thimble-plates")}
    plan = json.loads(output_of(THIMBLE, "plan", path_of(name), "--threads=2", "--json", target=PLANNED_TARGET))
    budget_mib = less_files_mib(plan["smallest_budget_bytes"], THIMBLE)
    return {"arena_bytes": plan["arena_bytes"], "weight_bytes": plan["weight_bytes"], "budget_mib": budget_mib}


def record() -> None:
    """Measures again what the file lists. To pin one more model, add its name there first."""
    sections = [f'"code": {json.dumps({"toolchain": TOOLCHAIN, "bytes": loaded_bytes(THIMBLE)})}']
    for kind, measure in (("plans", measure_plan), ("boxes", measure_boxes), ("outputs", measure_outputs)):
        lines = ",\n".join(f'    "{name}": {json.dumps(measure(name))}' for name in RECORDED[kind])
        sections.append(f'"{kind}": {{\n{lines}\n  }}')
    FIGURES.write_text("{\n  " + ",\n  ".join(sections) + "\n}\n")


class BuiltIn(unittest.TestCase):
    is_of_corpus = False

    def recorded(self, kind: str) -> list[tuple[str, Any]]:
        found = [each for each in RECORDED[kind].items() if each[0].startswith("corpus/") == self.is_of_corpus]
        self.assertTrue(found)
        return found

    def test_outputs(self) -> None:
        for name, wanted in self.recorded("outputs"):
            with self.subTest(name):
                outputs = measure_outputs(name)
                self.assertEqual(outputs.keys(), wanted.keys())
                for output, figures in wanted.items():
                    np.testing.assert_allclose(outputs[output], figures, 0, OUTPUT_MARGIN * figures[0], err_msg=output)

    def test_boxes(self) -> None:
        margins = {"score": SCORE_MARGIN, "text_confidence": SCORE_MARGIN, "box": BOX_MARGIN_PIXELS}
        margins["keypoints"] = BOX_MARGIN_PIXELS
        for name, wanted in self.recorded("boxes"):
            with self.subTest(name):
                self.assertTrue(wanted)
                for found, expected in zip(measure_boxes(name), wanted, strict=True):
                    for key, value in expected.items():
                        if key in margins:
                            np.testing.assert_allclose(found[key], value, 0, margins[key], err_msg=key)
                        else:
                            self.assertEqual(found[key], value)

    def test_plans(self) -> None:
        for name, wanted in self.recorded("plans"):
            with self.subTest(name):
                for key, value in measure_plan(name).items():
                    margin = BUDGET_MARGIN_MIB if key == "budget_mib" else 0
                    self.assertAlmostEqual(value, wanted[key], delta=margin, msg=key)


@unittest.skipUnless(CORPUS.is_dir(), f"needs {CORPUS}; set THIMBLE_SHARED if it is elsewhere")
class Corpus(BuiltIn):
    is_of_corpus = True


class Code(unittest.TestCase):
    def test_size_of_the_lean_program(self) -> None:
        wanted = RECORDED["code"]
        if wanted["toolchain"] != TOOLCHAIN:
            self.skipTest(f"it is recorded for {wanted['toolchain']}, not {TOOLCHAIN}")
        self.assertAlmostEqual(loaded_bytes(THIMBLE), wanted["bytes"], delta=CODE_MARGIN * wanted["bytes"])


if __name__ == "__main__":
    if sys.argv[1:] == ["--record"]:
        record()
    else:
        unittest.main(verbosity=2)
