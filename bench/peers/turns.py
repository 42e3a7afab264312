"""Has engines take turns at the processor."""

import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from engines import PEER_WORKER
from results import Rounds

Contestants = dict[str, Callable[[], Any]]


def interleave(contestants: Contestants, rounds: int) -> Rounds:
    """Each round runs every contestant once, starting one further on, so that drift falls on all alike."""
    names = list(contestants)
    results: Rounds = {name: [] for name in names}
    for start in range(rounds):
        for offset in range(len(names)):
            name = names[(start + offset) % len(names)]
            results[name].append(contestants[name]())
    return results


class StandingPeer:
    """A peer that loads its model once for all of its turns, since loading takes longer than a turn does.

    Its process is stopped between turns, or its idle threads would spin into the next contestant's.
    """

    def __init__(self, engine: str, model: Path, tensor: Path, threads: int, output: Path, variables: dict[str, str]):
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [str(word) for word in (*PEER_WORKER, engine, model, tensor, threads, "-", output)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            text=True,
            env=os.environ | variables,
        )

    def reply(self) -> Any:
        """The first is the peer's settings, once it has loaded the model and written its output."""
        assert self.process.stdout is not None
        for line in self.process.stdout:
            if line.startswith("{"):
                self.process.send_signal(signal.SIGSTOP)
                return json.loads(line)
        status = self.process.wait()
        self.log.seek(0)
        raise RuntimeError(f"it ended with status {status}: {self.log.read()[-500:]}")

    def take_turn(self, runs: int) -> Any:
        self.process.send_signal(signal.SIGCONT)
        print(runs, file=self.process.stdin, flush=True)
        return self.reply()

    def close(self) -> None:
        with self.log, self.process:
            self.process.kill()
