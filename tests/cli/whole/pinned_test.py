"""The commands, flags, choices and JSON keys that scripts rely on are those of interface.txt.

Lines may be added to that file. Removing or changing one that has been released breaks somebody's script.
"""

import json
import os
import re
import subprocess
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from colorimeter import THIMBLE
from command_case import PLATE_PICTURE, CommandCase
from PIL import Image
from shape_models import Graph, blotches, save_shape_model

PINNED = Path(__file__).with_name("interface.txt")
PLATE_DETECTOR = PINNED.parents[3] / "models" / "plate-detector.onnx"
RECORDS = PINNED.parents[2] / "heap" / "records"
OPTION = re.compile(r"^  (?:(-\w), |    )(--[\w-]+)(?: (\S+))?", re.MULTILINE)
JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "text"}


def keys_of(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from keys_of(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from keys_of(item, f"{path}[]")
    elif value is not None:
        yield f"{path} {JSON_TYPES[type(value)]}"


class InterfaceTest(CommandCase):
    def flags(self, *command: str) -> Iterator[str]:
        text = self.thimble(*command, "--help").stdout.decode()
        for short, long, value in OPTION.findall(text):
            for choice in value.split("|") if "|" in value else ["VALUE" if value else ""]:
                yield " ".join(filter(None, ["thimble", *command, short, long, choice]))
        for listing in re.findall(r"^Commands:\n(.*?)\n\n", text, re.MULTILINE | re.DOTALL):
            for name in re.findall(r"^  (\w+)", listing, re.MULTILINE):
                yield from self.flags(*command, name)

    def commands_beyond_boxes(self) -> dict[str, list[Any]]:
        Image.fromarray(blotches(96, 96)).save(self.folder / "blotches.png")
        graph = Graph()
        levels = graph.save(self.folder / "levels.onnx", [1, 3, 8, 8], [graph.conv("images", 3, 1)])
        commands: dict[str, list[Any]] = {"dense": ["dense", "-m", levels, "-o", "out", "blotches.png"]}
        for shape in ("masks", "keypoints", "corners"):
            words = "-m", save_shape_model(self.folder / f"{shape}.onnx", f"v8 {shape}"), "blotches.png"
            commands[f"detect --track, {shape}"] = ["detect", *words, "--track"]
            commands[f"detect --track --format coco, {shape}"] = ["detect", *words, "--track", "--format", "coco"]
            commands[f"val, {shape}"] = ["val", *words, "--against", words[1], "--json"]
        return commands

    def event_keys(self) -> Iterator[str]:
        gate = {
            "source": str(PINNED.parents[3] / "examples" / "barrier.mp4"),
            "plates": {},
            "zones": {"lane": [[0, 0], [1, 0], [1, 1], [0, 1]]},
            "lines": {"stop": [[0, 0.6], [1, 0.6]]},
        }
        (self.folder / "allowed.csv").write_text("TH482MB,The van\n")
        (self.folder / "watch.yaml").write_text(json.dumps({"cameras": {"gate": gate}, "allow_list": "allowed.csv"}))
        for line in self.thimble("watch", "watch.yaml").stdout.splitlines():
            yield from (f"watch: {key}" for key in keys_of(json.loads(line)))

    def json_keys(self) -> Iterator[str]:
        sleeper = subprocess.Popen(["sleep", "600"])
        self.addCleanup(sleeper.wait)
        self.addCleanup(sleeper.kill)
        source = b'int table[2000] = {1}; const char *name = "a"; __thread int own;'
        subprocess.run(["cc", "-xc", "-c", "-g", "-fPIC", "-o", "v.o", "-"], input=source, cwd=self.folder, check=True)
        subprocess.run(["cc", "-shared", "-o", "v.so", "v.o"], cwd=self.folder, check=True)
        detector = self.detect[2], *self.detect[3:5]
        commands: dict[str, list[Any]] = {
            "detect": [*self.detect, "a.png"],
            "detect --format coco": [*self.detect, "a.png", "--format", "coco"],
            "classify": [*self.classify, "a.png"],
            "plates": ["plates", PLATE_PICTURE],
            "val": ["val", "-m", *detector, "--against", detector[0], "a.png", "--json"],
            "quantize": ["quantize", PLATE_DETECTOR, *[PLATE_PICTURE] * 2, "-o", "q.onnx", "--imgsz=64", "--json"],
            "plan": ["plan", *detector, "--budget", "1G", "--json"],
            "bench": ["bench", "means.onnx", "--runs", "1", "--profile", "--json"],
            "bench --image": ["bench", *detector, "--runs", "1", "--image", "a.png", "--json"],
            "cow": ["cow", "v.o", "v.so", "--processes", "2", "--json"],
            "cow --diff": ["cow", "--diff", "v.o", "v.so", "--json"],
            "doctor": ["doctor", "--json"],
            "mem ledger": ["mem", "ledger", str(sleeper.pid), "--json"],
        }
        for name, words in (commands | self.commands_beyond_boxes()).items():
            yield from (f"{name.split(',')[0]}: {key}" for key in keys_of(json.loads(self.thimble(*words).stdout)))
        yield from self.event_keys()
        # A .heap file holds addresses, which get names only while this machine has the very libraries that it was made
        # with. The .json file of the same run holds the names themselves.
        for record in ("version1.heap", "version1.json"):
            report = json.loads(self.thimble("mem", "report", RECORDS / record, "--json").stdout)
            yield from (f"mem report: {key}" for key in keys_of(report))
        yield from (
            f"detect: {key}" for key in keys_of(json.loads(self.thimble(*self.detect, "b.png", status=1).stdout))
        )

    def assert_pinned(self, found: Iterator[str], are_flags: bool) -> None:
        pinned = {line for line in PINNED.read_text().splitlines() if line.startswith("thimble") == are_flags}
        present = set(found)
        self.assertFalse(pinned - present, "scripts rely on these")
        self.assertFalse(present - pinned, f"add to {PINNED.name}:\n" + "\n".join(sorted(present - pinned)))

    def test_flags(self) -> None:
        self.assert_pinned(self.flags(), are_flags=True)

    def test_json_keys(self) -> None:
        self.assert_pinned(self.json_keys(), are_flags=False)

    def test_exit_statuses(self) -> None:
        for good, bad, over in (
            ([*self.detect, "a.png"], [*self.detect, "x.npy"], "--budget=1K"),
            ([*self.classify, "a.png"], [*self.classify, "x.npy"], "--budget=1K"),
            (["plates", PLATE_PICTURE], ["plates", "x.npy"], "--budget=1K"),
            (["run", "means.onnx", "-i", "x.npy", "-o", "."], ["run", "a.png", "-o", "."], "--budget=1K"),
            (["plan", "means.onnx"], ["plan", "a.png"], "--budget=1K"),
            (["bench", "means.onnx", "--runs=1"], ["bench", "a.png"], "--budget=1K"),
            (["mem", "ltrace", "calls.log"], ["mem", "ltrace", os.devnull + "/log"], "--max-peak=10"),
            (["cow", THIMBLE], ["cow", "a.png"], "--max-bytes=1"),
        ):
            with self.subTest(good[0]):
                self.thimble(*good, status=0)
                self.thimble(*bad, status=1)
                self.thimble(*good, "--no-such-flag", status=2)
                self.thimble(*good, over, status=3)


if __name__ == "__main__":
    unittest.main()
