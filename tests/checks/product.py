"""What the checks share: where the program and the corpus are, and a tally of verdicts."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
THIMBLE = ROOT / "build" / "thimble"
CORPUS = Path(os.environ.get("THIMBLE_SHARED", ROOT.parent / "shared")) / "corpus"


class ThimbleError(Exception):
    """The program ended with a status other than 0."""


def thimble(*arguments: object) -> str:
    result = subprocess.run([THIMBLE, *map(str, arguments)], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise ThimbleError(f"status {result.returncode}: {result.stderr.strip()}")
    return result.stdout


def detect(model: Path, *arguments: object) -> list[Any]:
    """One object for each picture."""
    return [json.loads(line) for line in thimble("detect", "-m", model, "--format", "jsonl", *arguments).splitlines()]


class Tally:
    def __init__(self) -> None:
        self.passed = 0
        self.failed = 0

    def check(self, holds: bool, subject: str, finding: str) -> None:
        self.passed += holds
        self.failed += not holds
        print(f"{'ok  ' if holds else 'FAIL'}  {subject:<48} {finding}", flush=True)

    def close(self) -> int:
        """Gives the exit status. A run that checked nothing fails."""
        print(f"{self.passed} passed, {self.failed} failed")
        return 0 if self.passed and not self.failed else 1
