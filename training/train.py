"""Trains the built-in plate detector and reader. Run again, it goes on from the checkpoints in its folder."""

import argparse
import copy
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from random import Random

import cv2
import torch
from torch import Tensor, nn

from training.calibration import fit_temperature, unseen_examples
from training.export import export_detector, export_reader
from training.finding import detector_loss
from training.networks import Detector, Reader
from training.optimiser import Optimiser
from training.reading import reader_loss
from training.scenes import Picture, draw_close_view, draw_scene

LEARNING_RATE = 3e-3
WARM_UP_STEPS = 150
DECAY = 0.6  # The last part of the steps, over which the rate falls to nothing.
STEPS_BETWEEN_USES = 60
STEPS_BETWEEN_CHECKPOINTS = 250
STEPS_BETWEEN_AVERAGES = 10
HAS_BFLOAT16 = "_bf16" in Path("/proc/cpuinfo").read_text()


@dataclass(frozen=True)
class Recipe:
    network: Callable[[], nn.Module]
    draw: Callable[[Random], Picture]
    loss: Callable[[nn.Module, Random, list[Picture]], Tensor]
    steps: int
    # Drawing a picture costs more than learning from it, so each is used in several steps, and varied each time.
    fresh: int
    uses: int


RECIPES = {
    "detector": Recipe(Detector, draw_scene, detector_loss, steps=10_000, fresh=2, uses=9),
    "reader": Recipe(Reader, draw_close_view, reader_loss, steps=14_000, fresh=20, uses=2),
}


def batches(recipe: Recipe, seed: int) -> Callable[[int], list[Picture]]:
    """A step's pictures follow from the seed and its number alone, so a checkpoint need not hold any."""

    @lru_cache(maxsize=recipe.uses * (STEPS_BETWEEN_USES + 1))
    def drawn_for(step: int) -> list[Picture]:
        return [recipe.draw(Random(f"{seed} {step} {i}")) for i in range(recipe.fresh)]

    return lambda step: [each for use in range(recipe.uses) for each in drawn_for(step - use * STEPS_BETWEEN_USES)]


def blend_into(average: nn.Module, network: nn.Module, share: float) -> None:
    for mean, latest in zip(average.state_dict().values(), network.state_dict().values(), strict=True):
        if mean.is_floating_point():
            mean.lerp_(latest, share)


def train(name: str, options: argparse.Namespace) -> None:
    recipe = RECIPES[name]
    steps = max(1, round(recipe.steps * options.length))
    torch.manual_seed(options.seed)
    network = recipe.network().to(memory_format=torch.channels_last)
    average = copy.deepcopy(network)
    optimiser = Optimiser(network, torch.bfloat16 if HAS_BFLOAT16 else torch.float32)
    path = options.output / f"plate-{name}.pt"
    done = 0
    if path.exists():
        stored = torch.load(path)
        if stored["seed"] != options.seed:
            raise SystemExit(f"{path} is from seed {stored['seed']}; give that seed, or another folder")
        network.load_state_dict(stored["network"])
        average.load_state_dict(stored["average"])
        optimiser.restore(stored["optimiser"])
        done = stored["steps"]

    batch = batches(recipe, options.seed)
    last = min(steps, options.until or steps)
    losses, started = [], time.process_time()
    for step in range(done + 1, last + 1):
        with torch.autocast("cpu", torch.bfloat16, enabled=HAS_BFLOAT16):
            loss = recipe.loss(network, Random(f"{options.seed} {step}"), batch(step))
        optimiser.step(loss, LEARNING_RATE * min(step / WARM_UP_STEPS, 1, (steps + 1 - step) / (DECAY * steps)))
        losses.append(loss.item())
        if step % STEPS_BETWEEN_AVERAGES == 0:
            blend_into(average, network, max(0.04, 3 * STEPS_BETWEEN_AVERAGES / (step + 2 * STEPS_BETWEEN_AVERAGES)))
        if step % STEPS_BETWEEN_CHECKPOINTS == 0 or step == last:
            state = {"network": network.state_dict(), "average": average.state_dict(), "optimiser": optimiser.state()}
            torch.save({**state, "seed": options.seed, "steps": step}, path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
            mean, seconds = sum(losses) / len(losses), time.process_time() - started
            print(f"{name}: step {step} of {steps}, loss {mean:.3f}, {seconds:.0f} s of CPU", flush=True)
            losses.clear()
    if isinstance(average, Detector):
        export_detector(average, path.with_suffix(".onnx"))
    if isinstance(average, Reader):
        export_reader(average, fit_temperature(average, unseen_examples()), path.with_suffix(".onnx"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/train-plates", description=__doc__)
    parser.add_argument("output", type=Path, help="folder for the models and their checkpoints")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--length", type=float, default=1, help="multiplies the number of steps")
    parser.add_argument("--until", type=int, metavar="STEP", help="stop after this step, to go on later")
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--only", choices=RECIPES)
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(0)
    torch.set_num_threads(options.cores)
    for name in [options.only] if options.only else RECIPES:
        train(name, options)


if __name__ == "__main__":
    main()
