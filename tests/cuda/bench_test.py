"""The benchmarks of scripts/gpu-check, on small models, in a copy of the build whose plug-in is the host twin."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["THIMBLE_BUILD"])
HELPERS = Path("libexec/thimble")
NETWORKS = Path("bench/cuda/cuda_networks")


def table_in(text: str) -> list[list[str]]:
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("|")]
    assert len({len(row) for row in rows}) == 1, text
    return rows


class Bench(unittest.TestCase):
    def setUp(self) -> None:
        self.prefix = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copy(BUILD / "thimble", self.prefix)
        shutil.copytree(BUILD / HELPERS, self.prefix / HELPERS)
        shutil.copy(os.environ["THIMBLE_CUDA_PLUGIN"], self.prefix / HELPERS / "thimble-cuda.so")
        (self.prefix / NETWORKS).parent.mkdir(parents=True)
        shutil.copy(BUILD / NETWORKS, self.prefix / NETWORKS)
        subprocess.run([self.prefix / NETWORKS, "write", "32", self.prefix], check=True)

    def compare(self, peer_script: str, status: int) -> tuple[list[list[str]], str]:
        """The peer's Python is a script, whose third argument is the model."""
        peer = self.prefix / "peer"
        peer.write_text(f"#!/bin/sh\n{peer_script}\n")
        peer.chmod(0o755)
        command = [sys.executable, "-B", ROOT / "bench/cuda/compare.py", self.prefix / "random-yolov5n.onnx"]
        options = ["--runs=1", f"--build={self.prefix}", "--empty=/bin/true"]
        variables = os.environ | {"THIMBLE_TORCH_PYTHON": str(peer)}
        result = subprocess.run(
            [*map(str, command), *options], capture_output=True, text=True, env=variables, check=False
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return table_in(result.stdout)[2:], result.stdout

    def test_ratios_are_held_to_their_targets(self) -> None:
        line = """printf '{"model": "%s", "batch": %s, "ms": %s, "by": "a script"}\\n' "$3" """
        (single, batch, memory), _ = self.compare(f"{line} 1 0.001; {line} 16 1e9", 0)
        self.assertAlmostEqual(float(single[4]), float(single[2]) / 0.001, delta=1)
        self.assertEqual([single[5:], batch[4:]], [["0.5", "**missed**"], ["0.00", "1.0", "met"]])
        self.assertAlmostEqual(float(memory[4]), float(memory[2]) - float(memory[3]), delta=0.11)
        self.assertGreater(float(memory[4]), 0)

    def test_a_peer_may_be_missing_but_may_not_fail(self) -> None:
        for status, own_status, note in ((77, 0, "not timed, since no torch"), (1, 1, "failed with status 1")):
            rows, text = self.compare(f"echo no torch >&2; exit {status}", own_status)
            self.assertEqual([row[-1] for row in rows[:2]], ["no peer"] * 2)
            self.assertIn(note, text)

    def test_the_rule_is_one_of_the_tiles_that_are_timed(self) -> None:
        command = [str(self.prefix / NETWORKS), "tiles", "1", str(self.prefix / "random-yolov5n.onnx")]
        heading, _, *layers, single, batch = table_in(subprocess.check_output(command, text=True))
        tiles = heading[5:-1]
        self.assertEqual(len(set(tiles)), len(tiles))
        self.assertGreater(len(layers), 40)
        for row in layers:
            self.assertTrue(any(tile in row[3] for tile in tiles), row)
        for row in (*layers, single, batch):
            times = [float(cell.strip("*")) for cell in row[4:-1]]
            self.assertIn(f"**{min(times):.1f}**", row)
            self.assertAlmostEqual(float(row[-1]) * min(times) / times[0], 1, delta=0.02)


if __name__ == "__main__":
    unittest.main()
