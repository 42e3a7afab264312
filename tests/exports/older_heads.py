"""The heads of YOLOv5, YOLOv7 and YOLOX, written to export in each of the spellings found in public files."""

from typing import Any

import torch

CLASSES = 80
PROTOTYPES = 32
STRIDES = (8, 16, 32)
ANCHORS = (((10, 13), (16, 30), (33, 23)), ((30, 61), (62, 45), (59, 119)), ((116, 90), (156, 198), (373, 326)))


def cells(height: int, width: int) -> Any:
    """A constant [height, width, 2] of each cell's x and y."""
    return torch.tensor([[(x, y) for x in range(int(width))] for y in range(int(height))], dtype=torch.float32)


def pointwise(inputs: list[int], outputs: int) -> Any:
    return torch.nn.ModuleList(torch.nn.Conv2d(channels, outputs, 1) for channels in inputs)


class AnchorHead(torch.nn.Module):
    def __init__(self, channels: list[int], spelling: str) -> None:
        super().__init__()
        self.spelling = spelling
        self.predictors = pointwise(channels, 3 * (5 + CLASSES))

    def decode(self, logits: Any, stride: int, anchors: Any) -> Any:
        grid = cells(*logits.shape[2:4])
        values = logits.sigmoid()
        if self.spelling == "in place":  # Becomes ScatterND.
            values[..., 0:2] = (values[..., 0:2] * 2 - 0.5 + grid) * stride
            values[..., 2:4] = (values[..., 2:4] * 2) ** 2 * anchors
            return values
        centre, size, scores = values.split((2, 2, 1 + CLASSES), 4)
        if self.spelling == "scaled":
            return torch.cat((centre * (2.0 * stride) + stride * (grid - 0.5), size**2 * (4 * anchors), scores), 4)
        return torch.cat(((centre * 2 + (grid - 0.5)) * stride, (size * 2) ** 2 * anchors, scores), 4)

    def forward(self, features: list[Any]) -> Any:
        levels = []
        for feature, predictor, stride, sizes in zip(features, self.predictors, STRIDES, ANCHORS, strict=True):
            batch, _, height, width = (int(extent) for extent in feature.shape)
            logits = predictor(feature).view(batch, 3, 5 + CLASSES, height, width).permute(0, 1, 3, 4, 2)
            if self.spelling == "raw":
                levels.append(logits)
            else:
                anchors = torch.tensor(sizes, dtype=torch.float32).view(1, 3, 1, 1, 2)
                levels.append(self.decode(logits, stride, anchors).reshape(batch, -1, 5 + CLASSES))
        return tuple(levels) if self.spelling == "raw" else torch.cat(levels, 1)


class AnchorMaskHead(AnchorHead):
    """YOLOv5's for segmentation: each anchor also has raw coefficients, for prototypes from the finest level."""

    def __init__(self, channels: list[int]) -> None:
        super().__init__(channels, "split")
        self.predictors = pointwise(channels, 3 * (5 + CLASSES + PROTOTYPES))
        self.prototypes = torch.nn.Sequential(
            torch.nn.Upsample(scale_factor=2), torch.nn.Conv2d(channels[0], PROTOTYPES, 3, padding=1), torch.nn.SiLU()
        )

    def forward(self, features: list[Any]) -> Any:
        levels = []
        for feature, predictor, stride, sizes in zip(features, self.predictors, STRIDES, ANCHORS, strict=True):
            batch, _, height, width = (int(extent) for extent in feature.shape)
            logits = predictor(feature).view(batch, 3, -1, height, width).permute(0, 1, 3, 4, 2)
            own, coefficients = logits.split((5 + CLASSES, PROTOTYPES), 4)
            decoded = self.decode(own, stride, torch.tensor(sizes, dtype=torch.float32).view(1, 3, 1, 1, 2))
            levels.append(torch.cat((decoded, coefficients), 4).reshape(batch, 3 * height * width, -1))
        return torch.cat(levels, 1), self.prototypes(features[0])


class OffsetHead(torch.nn.Module):
    """YOLOX's, with the boxes decoded in the graph."""

    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        self.boxes = pointwise(channels, 4)
        self.objectness = pointwise(channels, 1)
        self.classes = pointwise(channels, CLASSES)

    def forward(self, features: list[Any]) -> Any:
        maps = [
            torch.cat((self.boxes[i](x), self.objectness[i](x).sigmoid(), self.classes[i](x).sigmoid()), 1)
            for i, x in enumerate(features)
        ]
        grids = [cells(*level.shape[2:]).view(-1, 2) for level in maps]
        strides = torch.cat([torch.full((len(grid), 1), float(s)) for grid, s in zip(grids, STRIDES, strict=True)])
        rows = torch.cat([level.flatten(2) for level in maps], 2).permute(0, 2, 1)
        centres = (rows[..., :2] + torch.cat(grids)) * strides
        return torch.cat((centres, rows[..., 2:4].exp() * strides, rows[..., 4:]), 2)


class Suppression(torch.autograd.Function):
    """Exports as ONNX's NonMaxSuppression. Tracing needs only a result of the right form."""

    @staticmethod
    def forward(_context: Any, *_operands: Any) -> Any:
        return torch.zeros(2, 3, dtype=torch.int64)

    @staticmethod
    def symbolic(graph: Any, *operands: Any) -> Any:
        return graph.op("NonMaxSuppression", *operands)


class WithNms(torch.nn.Module):
    """Gives rows of image, x1, y1, x2, y2, class and score, as YOLOv7 does with `--end2end --max-wh`."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Any) -> Any:
        rows = self.model(images)
        corners = rows[..., :4] @ torch.tensor([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]])
        score, best = (rows[..., 5:] * rows[..., 4:5]).max(2, keepdim=True)
        limits = torch.tensor([100]), torch.tensor([0.45]), torch.tensor([0.25])
        kept = Suppression.apply(corners + 640 * best.float(), score.transpose(1, 2), *limits)
        image, row = kept[:, 0], kept[:, 2]
        return torch.cat((image[:, None].float(), corners[image, row], best[image, row].float(), score[image, row]), 1)
