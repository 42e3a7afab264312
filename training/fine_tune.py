"""Teaches the built-in reader your own plates, from a folder of crops that are named after their registrations.

A crop of AB-123-CD is AB-123-CD.jpg, and more of it are AB-123-CD_2.jpg and so on. Of two rows, the upper comes first.
"""

import argparse
import re
import zlib
from pathlib import Path
from random import Random

import cv2
import numpy as np
import onnx
import torch
from PIL import Image, ImageOps
from torch import nn

from training.calibration import Example, fit_temperature, read, unseen_examples
from training.crops import straighten
from training.export import export_reader
from training.networks import Reader
from training.paint import corners
from training.reading import ASTRAY, as_input, shift_loss, surprise, text_loss, vary_view
from training.scenes import Picture, draw_close_view
from training.train import HAS_BFLOAT16

BUILT_IN_READER = Path(__file__).resolve().parents[1] / "models" / "plate-reader.onnx"
SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp")
MOST_CHARACTERS = 12
FEWEST_REGISTRATIONS = 20
WIDEST_CROP = 320
# Drawn plates keep it from forgetting the characters and layouts that the crops lack.
OWN_IN_A_BATCH, DRAWN_IN_A_BATCH = 20, 12
LEARNING_RATE = 2e-4


def registration_of(path: Path) -> str:
    text = re.sub("[- .]", "", path.stem.partition("_")[0])
    if not re.fullmatch(f"[0-9A-Za-z]{{1,{MOST_CHARACTERS}}}", text):
        raise SystemExit(f"error: {path} is not named after 1 to {MOST_CHARACTERS} Latin letters and digits")
    return text.upper()


def load_crop(path: Path, margin: tuple[float, float]) -> Picture:
    text = registration_of(path)
    try:
        with Image.open(path) as stored:
            upright = ImageOps.exif_transpose(stored)
            is_deep = upright.mode.startswith("I")  # Pillow would clip 16-bit grey to white.
            picture = (Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8)) if is_deep else upright).convert(
                "RGB"
            )
    except OSError as error:
        raise SystemExit(f"error: cannot read {path}: {error}") from error
    picture.thumbnail((WIDEST_CROP, WIDEST_CROP))
    x, y = (extent * share / (1 + 2 * share) for extent, share in zip(picture.size, margin, strict=True))
    return Picture(np.asarray(picture), corners((x, y, picture.width - x, picture.height - y))[None], [("", text)])


def load_crops(folder: Path, margin: tuple[float, float]) -> tuple[list[Picture], list[Picture]]:
    """Those to learn from, and those of every fifth registration, which are kept aside to judge by."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and path.name[0] != ".")
    texts = sorted({registration_of(path) for path in paths}, key=lambda text: zlib.crc32(text.encode()))
    if len(texts) < FEWEST_REGISTRATIONS:
        raise SystemExit(
            f"error: {folder} has pictures of {len(texts)} registrations, and {FEWEST_REGISTRATIONS} are needed; "
            "each is named after its own, as AB123CD.jpg or AB123CD_2.jpg"
        )
    aside = set(texts[::5])
    crops = [load_crop(path, margin) for path in paths]
    return [each for each in crops if each.rows[0][1] not in aside], [
        each for each in crops if each.rows[0][1] in aside
    ]


def load_reader(path: Path) -> Reader:
    """Exporting has folded each normalisation into its convolution, and so it stays."""
    network = Reader()
    for block in list(network.modules()):
        if isinstance(block, nn.Sequential) and len(block) > 1 and isinstance(block[1], nn.BatchNorm2d):
            block[1] = nn.Identity()
    graph = onnx.load(path).graph
    stored = {each.name.removesuffix(".half"): onnx.numpy_helper.to_array(each) for each in graph.initializer}
    in_running_order = nn.ModuleList([network.layers, network.outline, network.symbols, network.shifts])
    convolutions = [each for each in in_running_order.modules() if isinstance(each, nn.Conv2d)]
    for convolution, node in zip(convolutions, (each for each in graph.node if each.op_type == "Conv"), strict=True):
        convolution.weight, convolution.bias = (
            nn.Parameter(torch.tensor(stored[name]).float()) for name in node.input[1:]
        )
    network.to(memory_format=torch.channels_last)
    return network


def learn(network: Reader, crops: list[Picture], steps: int) -> None:
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0)
    for step in range(steps):
        dice = Random(f"fine-tuning {step}")
        own = [vary_view(dice, each) for each in dice.choices(crops, k=OWN_IN_A_BATCH)]
        drawn = [vary_view(dice, draw_close_view(dice), dice.random() < ASTRAY) for _ in range(DRAWN_IN_A_BATCH)]
        with torch.autocast("cpu", torch.bfloat16, enabled=HAS_BFLOAT16):
            logits, shifts = network(as_input([each.crop for each in own + drawn]))
        # A name says neither where its rows part, so both are scored as one sequence, nor where the corners are.
        losses = surprise(logits.flatten(1, 2), ["".join(each.rows) for each in own + drawn])
        loss = text_loss(losses, own + drawn) + shift_loss(shifts[len(own) :], drawn)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 10)
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / 20, 1, 2 * (1 - step / steps))
        optimiser.step()


def count_read(network: Reader, examples: list[Example]) -> int:
    return int(read(network, examples)[2].sum())


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/tune-plate-reader", description=__doc__)
    parser.add_argument("crops", type=Path, help="the folder of crops")
    parser.add_argument("output", type=Path, help="the reader to write, for --reader")
    parser.add_argument("--steps", type=int, default=1000)
    margin_help = "what the crops show on each side of the plate, in its widths and heights (default: as --save-crops)"
    parser.add_argument("--margin", type=float, nargs=2, default=(0.1, 0.3), metavar=("X", "Y"), help=margin_help)
    options = parser.parse_args()
    if not all(0 <= each <= 1 for each in options.margin) or options.steps < 1:
        parser.error("--margin takes fractions from 0 to 1, and --steps at least 1")
    if not options.output.parent.is_dir() or options.output.is_dir():
        parser.error(f"cannot write a file at {options.output}")
    cv2.setNumThreads(0)

    learnt, aside = load_crops(options.crops, options.margin)
    judged = [(straighten(each.image, each.corners[0]), each.rows[0][1]) for each in aside]
    network = load_reader(BUILT_IN_READER)
    before = count_read(network, judged)
    print(f"learning from {len(learnt)} crops, with {len(aside)} kept aside", flush=True)
    learn(network, learnt, options.steps)
    after = count_read(network, judged)
    export_reader(network, fit_temperature(network, judged + unseen_examples(500)), options.output)
    print(f"wrote {options.output}")
    print(f"of the {len(aside)} crops kept aside it reads {after}, and the built-in reader {before}")


if __name__ == "__main__":
    main()
