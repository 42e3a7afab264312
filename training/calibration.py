"""Makes the reader's confidence the chance that its reading is right.

A reading's confidence is the probability that the reader gives to that text. One temperature, by which all logits are
divided, is fitted to plates that training has not seen. It changes no reading, only how sure of it the reader is.
"""

from itertools import groupby, pairwise
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training.lettering import UNSEEN_FACES
from training.networks import ALPHABET, Reader
from training.paint import Array
from training.reading import as_input, surprise, vary_view
from training.scenes import draw_close_view

DRAWN_PLATES = 3000
TEMPERATURES = np.arange(0.7, 2.01, 0.05).round(2).tolist()
BANDS = (0, 0.5, 0.8, 0.95, 1)

Example = tuple[Array, str]


def unseen_examples(count: int = DRAWN_PLATES) -> list[Example]:
    """From seeds and typefaces of their own."""
    dices = (Random(f"calibration {number}") for number in range(count))
    views = (vary_view(dice, draw_close_view(dice, UNSEEN_FACES)) for dice in dices)
    return [(view.crop, "".join(view.rows)) for view in views]


def read(network: Reader, examples: list[Example]) -> tuple[Tensor, list[str], Tensor]:
    """The logits, the texts with O as 0, and whether each is right."""
    network.eval()
    crops = [crop for crop, _ in examples]
    with torch.no_grad():
        logits = torch.cat([network(as_input(crops[i : i + 50]))[0] for i in range(0, len(crops), 50)]).flatten(1, 2)
    spelt = ("".join(ALPHABET[symbol] for symbol, _ in groupby(steps)) for steps in logits.argmax(-1).tolist())
    texts = [each.replace("_", "").replace("O", "0") for each in spelt]
    is_right = [text == label.replace("O", "0") for text, (_, label) in zip(texts, examples, strict=True)]
    return logits, texts, torch.tensor(is_right)


def confidences(logits: Tensor, texts: list[str], temperature: float) -> Tensor:
    scaled = logits / temperature
    zero, ring = ALPHABET.index("0"), ALPHABET.index("O")
    scaled[..., zero] = torch.logaddexp(scaled[..., zero], scaled[..., ring])
    scaled[..., ring] = -1e4
    return (-surprise(scaled, texts)).exp().clamp(1e-4, 1 - 1e-4)


def fit_temperature(network: Reader, examples: list[Example]) -> float:
    """That at which the confidences best predict which readings are right. It prints how well they then do."""
    logits, texts, is_right = read(network, examples)
    kept = [i for i, text in enumerate(texts) if text]  # A plate that is left unread has no confidence.
    print(f"read exactly: {int(is_right.sum())} of {len(examples)} plates that training has not seen")
    if not kept:
        return 1
    logits, texts, outcomes = logits[kept], [texts[i] for i in kept], is_right[kept].float()
    best: float = min(
        TEMPERATURES, key=lambda each: functional.binary_cross_entropy(confidences(logits, texts, each), outcomes)
    )
    stated = confidences(logits, texts, best)
    print(f"at a temperature of {best}:")
    for low, high in pairwise(BANDS):
        band = (stated > low) & (stated <= high)
        if band.any():
            shares = f"{stated[band].mean():.3f} stated, {outcomes[band].mean():.3f} right"
            print(f"  confidence {low} to {high}: {int(band.sum())} readings, {shares}")
    return best
