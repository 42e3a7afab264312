"""Trains the built-in plate detector and reader side by side, on a GPU if there is one."""

import argparse
import dataclasses
import math
import multiprocessing
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from training.export import export
from training.optimiser import Optimiser
from training.paint import TEXTURES, Array, texture
from training.tasks import TASKS, Recipe, Task

LEARNING_RATE = 4e-3
WARM_UP = 0.03
STEPS_PER_DRAW = 4  # Fewer, larger messages from the drawing processes.


class Examples(Dataset):
    """Each example follows from the seed and its number alone, whatever the number of processes."""

    def __init__(self, task: Task, recipe: Recipe, seed: int) -> None:
        self.task, self.recipe, self.seed = task, recipe, seed

    def __len__(self) -> int:
        return math.ceil(self.recipe.steps / STEPS_PER_DRAW)

    def example(self, number: int) -> tuple[Array, Array]:
        dice = Random(f"{self.seed} {number}")
        try:
            return self.task.example(dice)
        except (cv2.error, ValueError) as error:  # An extreme pose can leave a shape without area.
            print(f"drawing example {number} again: {error}", file=sys.stderr)
            return self.task.example(dice)

    def __getitem__(self, draw: int) -> tuple[Tensor, ...]:
        count = self.recipe.fresh * STEPS_PER_DRAW
        examples = [self.example(draw * count + i) for i in range(count)]
        return tuple(torch.from_numpy(np.stack(part)) for part in zip(*examples, strict=True))


def batches(task: Task, recipe: Recipe, options: argparse.Namespace, device: torch.device) -> Iterator[list[Tensor]]:
    examples = Examples(task, recipe, options.seed)
    workers = round(options.cores * task.share_of_cores) if options.cores > 2 else 0
    on_gpu = device.type == "cuda"
    context = "fork" if workers else None
    loader = DataLoader(examples, None, num_workers=workers, pin_memory=on_gpu, multiprocessing_context=context)
    count = recipe.fresh * STEPS_PER_DRAW
    capacity = min(len(examples), recipe.pool // count) * count
    pools: list[Tensor] = []
    for draw, parts in enumerate(loader):
        pools = pools or [torch.empty((capacity, *part.shape[1:]), dtype=part.dtype, device=device) for part in parts]
        start = draw * count % capacity
        for pool, part in zip(pools, parts, strict=True):
            pool[start : start + count].copy_(part, non_blocking=True)
        for step in range(STEPS_PER_DRAW):
            chosen = torch.randint(min(capacity, (draw + 1) * count), (recipe.batch,), device=device)
            chosen[: recipe.fresh] = torch.arange(recipe.fresh, device=device) + start + step * recipe.fresh
            yield [pool[chosen] for pool in pools]


def train(name: str, options: argparse.Namespace) -> None:
    task = TASKS[name]
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    recipe = task.on_gpu if device.type == "cuda" else task.on_cpu
    steps = max(1, round(recipe.steps * options.length))
    recipe = dataclasses.replace(recipe, steps=steps)
    has_bfloat16 = device.type == "cuda" or "_bf16" in Path("/proc/cpuinfo").read_text()
    torch.manual_seed(options.seed)
    torch.set_num_threads(1 if device.type == "cuda" else max(1, options.cores // 2))
    torch.backends.cudnn.benchmark = True
    network = task.network().to(device, memory_format=torch.channels_last)
    optimiser = Optimiser(network, torch.bfloat16 if has_bfloat16 else torch.float32)
    started = asked = time.monotonic()
    waited, reported = 0.0, -1
    for step, (images, labels) in enumerate(batches(task, recipe, options, device)):
        waited += time.monotonic() - asked
        elapsed = time.monotonic() - started
        # A run that falls behind its time limit shortens its schedule, so that it still ends on a low rate.
        progress = max(step / steps, 1 - (options.seconds - elapsed) / (options.seconds * 0.85))
        if progress >= 1:
            print(f"{name}: stopped by the time limit after {step} of {steps} steps", flush=True)
            break
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16):
            loss = task.loss(network, images, labels, recipe)
        optimiser.step(loss, LEARNING_RATE * min((step + 1) / (WARM_UP * steps), 1, (1 - progress) * 1.5))
        if int(progress * 20) > reported:
            reported = int(progress * 20)
            print(f"{name}: step {step}, loss {loss.item():.3f}, {elapsed:.0f} s, {waited:.0f} s drawing", flush=True)
            torch.save(network.state_dict(), options.output / f"plate-{name}.pt")
        asked = time.monotonic()
    torch.save(network.state_dict(), options.output / f"plate-{name}.pt")
    export(network, options.output / f"plate-{name}.onnx")


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/train-plates", description=__doc__)
    parser.add_argument("output", type=Path, help="folder for the models and their checkpoints")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--length", type=float, default=1, help="multiplies the number of steps")
    parser.add_argument("--seconds", type=float, default=1e9, help="time limit, after which the models are exported")
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--only", choices=TASKS)
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)

    cv2.setNumThreads(0)
    for number in range(TEXTURES):  # Before forking, so that all processes share them.
        texture(number)
    names = [options.only] if options.only else list(TASKS)
    processes = [multiprocessing.get_context("fork").Process(target=train, args=(name, options)) for name in names]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return int(any(process.exitcode != 0 for process in processes))


if __name__ == "__main__":
    sys.exit(main())
