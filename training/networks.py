"""The two networks. Both are plain convolutions and ReLU, which thimble runs in bands at its best speed."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.lettering import DIGITS, LETTERS

STRIDES = (8, 16, 32)
ALPHABET = DIGITS + LETTERS + "_"
BLANK = len(ALPHABET) - 1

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


class Detector(nn.Module):
    """At each cell of three maps: the distances to a plate's four sides, in strides, and the logit of its score."""

    def __init__(self) -> None:
        super().__init__()
        width = 48
        first = nn.Sequential(stage(3, 16, 0), stage(16, 32, 0), stage(32, 48, 2))
        self.stages = nn.ModuleList([first, stage(48, 64, 3), stage(64, 96, 2)])
        self.laterals = nn.ModuleList(layer(channels, width, (1, 1)) for channels in (48, 64, 2 * 96))
        self.heads = nn.ModuleList(nn.Sequential(layer(width, width)) for _ in STRIDES)
        self.sides = nn.ModuleList(nn.Conv2d(width, 4, 1) for _ in STRIDES)
        self.scores = nn.ModuleList(nn.Conv2d(width, 1, 1) for _ in STRIDES)
        for sides, score in zip(self.sides, self.scores, strict=True):
            sides.bias.data = torch.tensor([4.0, 1.2, 4.0, 1.2])
            nn.init.constant_(score.bias, -6)

    def forward(self, x: Tensor) -> list[tuple[Tensor, Tensor]]:
        maps = []
        for each in self.stages:
            x = each(x)
            maps.append(x)
        maps[-1] = torch.cat([x, functional.max_pool2d(x, 7, 1, 3)], 1)
        levels: list[tuple[Tensor, Tensor]] = []
        for level in reversed(range(len(STRIDES))):
            lateral = self.laterals[level](maps[level])
            x = self.heads[level](lateral + functional.interpolate(x, scale_factor=2.0) if levels else lateral)
            with torch.autocast(x.device.type, enabled=False):  # bfloat16 is too coarse for a box's sides.
                levels.insert(0, (self.sides[level](x.float()), self.scores[level](x.float())))
        return levels


class Reader(nn.Module):
    """Logits of [crop, column, symbol], to be decoded by CTC."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            stage(3, 32, 0),
            stage(32, 48, 2),
            stage(48, 64, 1, (2, 1)),
            stage(64, 96, 0, (2, 1)),
            layer(96, 96, (3, 1), pads=False),
            *(Residual(96, (1, 5)) for _ in range(3)),
            nn.Conv2d(96, len(ALPHABET), 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x).squeeze(2).transpose(1, 2)
