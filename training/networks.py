"""The two networks. Both are plain convolutions and ReLU, which thimble runs in bands at its best speed."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.lettering import DIGITS, LETTERS

STRIDES = (8, 16, 32)
# The detector's channels at each cell. Distances and corners are in strides from the cell's centre.
SIDES, SCORE, CORNERS = slice(0, 4), slice(4, 5), slice(5, 13)
ALPHABET = DIGITS + LETTERS + "_"
BLANK = len(ALPHABET) - 1
ROWS = 2
SHIFT_UNIT = 0.125

Pair = tuple[int, int]


def layer(inputs: int, outputs: int, kernel: Pair = (3, 3), stride: Pair = (1, 1), pads: bool = True) -> nn.Sequential:
    padding = (kernel[0] // 2, kernel[1] // 2) if pads else (0, 0)
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, channels: int, kernel: Pair = (3, 3)) -> None:
        super().__init__()
        self.branch = layer(channels, channels, kernel)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


def stage(inputs: int, outputs: int, residuals: int, stride: Pair = (2, 2)) -> nn.Sequential:
    return nn.Sequential(layer(inputs, outputs, stride=stride), *(Residual(outputs) for _ in range(residuals)))


def stem(outputs: int) -> nn.Sequential:
    """Without normalisation, which at this size would take a sixth of a step. Its filters start as edge detectors."""
    convolution = nn.Conv2d(3, outputs, 3, 2, 1)
    weight = convolution.weight.data
    weight.copy_(weight + 2 * weight[:, :1].clone())
    weight.sub_(weight.mean((1, 2, 3), keepdim=True) * (torch.arange(outputs) >= 3).view(-1, 1, 1, 1))
    nn.init.zeros_(convolution.bias)
    return nn.Sequential(convolution, nn.ReLU(inplace=True))


class Detector(nn.Module):
    """At each cell of three maps: the distances to a plate's four sides, the logit of its score, and its corners."""

    def __init__(self) -> None:
        super().__init__()
        width = 48
        first = nn.Sequential(stem(16), stage(16, 32, 0), stage(32, 48, 2))
        self.stages = nn.ModuleList([first, stage(48, 80, 3), stage(80, 96, 2)])
        self.laterals = nn.ModuleList(layer(channels, width, (1, 1)) for channels in (48, 80, 2 * 96))
        self.heads = nn.ModuleList(layer(width, width) for _ in STRIDES)
        self.outputs = nn.ModuleList(nn.Conv2d(width, CORNERS.stop, 1) for _ in STRIDES)
        x, y = 3.0, 1.2
        for output in self.outputs:
            output.bias.data = torch.tensor([x, y, x, y, -6, -x, -y, x, -y, x, y, -x, y])

    def features(self, x: Tensor) -> list[Tensor]:
        maps = []
        for each in self.stages:
            x = each(x)
            maps.append(x)
        maps[-1] = torch.cat([x, functional.max_pool2d(x, 5, 1, 2)], 1)
        levels: list[Tensor] = []
        for level in reversed(range(len(STRIDES))):
            lateral = self.laterals[level](maps[level])
            x = self.heads[level](lateral + functional.interpolate(x, scale_factor=2.0) if levels else lateral)
            levels.insert(0, x)
        return levels

    def forward(self, x: Tensor) -> list[Tensor]:
        levels = self.features(x)
        with torch.autocast("cpu", enabled=False):  # bfloat16 is too coarse for positions.
            return [output(level.float()) for output, level in zip(self.outputs, levels, strict=True)]


class Reader(nn.Module):
    """Logits of [crop, row, column, symbol], to be decoded by CTC, and shifts of [crop, corner, x y].

    Each column is read twice: for the upper of two rows, and for the lower or only one. One after the other they are a
    single sequence, so a decoder needs to know nothing of rows. Stacked letters take neighbouring columns.

    The reader sees a plate far larger than the detector does, so it can tell how far the corners that it was given are
    out, in the widths and heights of their outline.
    """

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            stage(3, 32, 0),
            stage(32, 64, 1),
            stage(64, 80, 1, (2, 1)),
            stage(80, 96, 0, (2, 1)),
            layer(96, 128, (3, 1), pads=False),
            *(Residual(128, (1, 5)) for _ in range(3)),
        )
        self.symbols = nn.Conv2d(128, ROWS * len(ALPHABET), 1)
        self.symbols.bias.data.view(ROWS, -1)[:, BLANK] = 4
        self.outline = nn.Sequential(layer(128, 48, (1, 4), (1, 4), pads=False), layer(48, 96, (1, 8), pads=False))
        self.shifts = nn.Conv2d(96, 8, 1)
        for parameter in self.shifts.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        features = self.layers(x)
        outline = self.outline(features)
        with torch.autocast("cpu", enabled=False):
            logits = self.symbols(features.float()).reshape(-1, ROWS, len(ALPHABET), features.shape[3])
            return logits.transpose(2, 3), self.shifts(outline.float()).reshape(-1, 4, 2) * SHIFT_UNIT
