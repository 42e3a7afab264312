"""What a detector finds in one picture."""

import json
import os
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, SupportsIndex, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from thimble import _native
from thimble._arguments import Path, path_bytes
from thimble._errors import Error, naming
from thimble._pictures import Channels, Picture, prepare

Floats: TypeAlias = NDArray[np.float32]
Selection: TypeAlias = slice | Sequence[int] | Sequence[bool] | NDArray[np.integer[Any]] | NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Mask:
    """The pixels of one object. `numpy.asarray(mask)` gives them as rows by columns of bool."""

    height: int
    width: int
    counts: NDArray[np.uint32]
    """COCO's run lengths: column by column, first outside and then inside."""

    @property
    def area(self) -> int:
        return int(self.counts[1::2].sum())

    def to_coco(self) -> dict[str, Any]:
        return {"size": [self.height, self.width], "counts": self.counts.tolist()}

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a mask becomes an array only by a copy")
        columns = np.repeat(np.arange(len(self.counts)) % 2 == 1, self.counts).reshape(self.width, self.height)
        return np.ascontiguousarray(columns.T, dtype)


class Detection(NamedTuple):
    """One object of a Detections, whose fields these are."""

    box: Floats
    score: float
    class_index: int
    label: str
    mask: Mask | None
    keypoints: Floats | None
    corners: Floats | None
    track: int | None


class Origin:
    """The way back to a picture that does not keep it alive: results that are collected must not hold their frames."""

    def __init__(self, picture: Picture, channels: Channels) -> None:
        self.channels = channels
        self.path = os.path.abspath(picture) if isinstance(picture, str | os.PathLike) else None
        try:
            self.reference: weakref.ref[Any] | None = None if self.path else weakref.ref(picture)
        except TypeError:
            self.reference = None

    def picture(self) -> Picture | None:
        return self.path or (self.reference() if self.reference else None)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"reference": None}


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects in one picture, best first. `len()` counts them.

    Iterating gives a Detection for each, and so does an index. A slice, a list of indices or an array of bool gives
    the Detections that it selects, as in `found[found.scores > 0.5]`.
    """

    boxes: Floats
    """A row of x1, y1, x2, y2 for each, in pixels of the upright picture."""
    scores: Floats
    classes: NDArray[np.int32]
    labels: tuple[str, ...]
    width: int
    height: int
    masks: tuple[Mask, ...] | None = None
    """Like the next two, None unless the model gives them."""
    keypoints: Floats | None = None
    """Objects by points by x, y and score."""
    corners: Floats | None = None
    """Objects by 4 by x and y, for rotated boxes. `boxes` enclose them."""
    tracks: NDArray[np.int64] | None = None
    """From Detector.track(): an id for each, or -1."""
    source: str | None = None
    """The file or camera, if it came from one."""
    frame: int | None = None
    time: float | None = None
    """As Frame has them, if it was one."""
    _origin: Origin | None = field(default=None, repr=False)

    @property
    def xywh(self) -> Floats:
        """A row of the centre's x and y, the width and the height for each."""
        low, high = self.boxes[:, :2], self.boxes[:, 2:]
        return np.hstack(((low + high) / 2, high - low), dtype=np.float32)

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, which: int | np.integer[Any]) -> Detection: ...
    @overload
    def __getitem__(self, which: Selection) -> "Detections": ...
    def __getitem__(self, which: Any) -> "Detection | Detections":
        if isinstance(which, SupportsIndex) and np.ndim(which) == 0:  # type: ignore[arg-type]
            return self._one(range(len(self))[which])
        chosen = np.arange(len(self))[list(which) if isinstance(which, tuple) else which]
        if chosen.ndim != 1:
            raise IndexError("objects are selected along one axis")
        parts: dict[str, Any] = {each.name: getattr(self, each.name) for each in fields(self)}
        arrays = {name: part[chosen] for name, part in parts.items() if isinstance(part, np.ndarray)}
        tuples = {name: tuple(part[i] for i in chosen) for name, part in parts.items() if isinstance(part, tuple)}
        selected: dict[str, Any] = arrays | tuples
        return replace(self, **selected)

    def to_list(self) -> list[dict[str, Any]]:
        """Each object as the command's `--format jsonl` has it."""
        return [as_dict(each) for each in self]

    def to_json(self, **options: Any) -> str:
        """One line of the command's `--format jsonl`. The options go to json.dumps()."""
        place = {"source": self.source, "frame": self.frame or 0}
        when = {} if self.time is None else {"time": round(self.time, 3)}
        rest = {"width": self.width, "height": self.height, "detections": self.to_list()}
        return json.dumps(place | when | rest, **options)

    def plot(self, picture: Picture | None = None, *, channels: Channels = "rgb") -> NDArray[np.uint8]:
        """A copy of the picture with the objects drawn on it, as rows by columns by RGB.

        It is read again from its file, array or Frame. If nothing holds that any more, pass it as `picture`.
        """
        source, pixel_format, name = prepare(*self._picture(picture, channels))
        with naming(name):
            return self._drawing().plot(source, pixel_format).reshape(self.height, self.width, 3)

    def save(self, path: Path, picture: Picture | None = None, *, channels: Channels = "rgb") -> None:
        """Writes what plot() gives, as JPEG or PNG by the path's extension."""
        target = path_bytes(path)
        if not target.lower().endswith((b".jpg", b".jpeg", b".png")):
            raise ValueError(f"{os.fspath(path)} must end in .jpg, .jpeg or .png")
        source, pixel_format, name = prepare(*self._picture(picture, channels))
        with naming(name):
            self._drawing().save(source, pixel_format, target, target.lower().endswith(b".png"))

    def crops(self, picture: Picture | None = None, *, channels: Channels = "rgb") -> list[NDArray[np.uint8]]:
        """The pixels of each box, as RGB. `picture` is as for plot()."""
        pixels = self[:0].plot(picture, channels=channels)
        low, high = np.floor(self.boxes[:, :2]).astype(int), np.ceil(self.boxes[:, 2:]).astype(int)
        return [pixels[y1:y2, x1:x2].copy() for (x1, y1), (x2, y2) in zip(low, high, strict=True)]

    def to_supervision(self) -> Any:
        """As a `supervision.Detections`, for which that package must be installed. Its masks are whole arrays."""
        import supervision

        data = {"class_name": np.array(self.labels, str)} | ({} if self.corners is None else {"xyxyxyxy": self.corners})
        return supervision.Detections(
            xyxy=self.boxes.copy(),
            mask=np.array([np.asarray(mask) for mask in self.masks]) if self.masks else None,
            confidence=self.scores.copy(),
            class_id=self.classes.astype(int),
            tracker_id=None if self.tracks is None else self.tracks.astype(int),
            data=data,
        )

    def _repr_jpeg_(self) -> bytes | None:
        """For notebooks, which show the text instead if this gives None."""
        if self._origin is None or self._origin.picture() is None:
            return None
        with tempfile.TemporaryDirectory() as folder:
            self.save(f"{folder}/plot.jpg")
            with open(f"{folder}/plot.jpg", "rb") as file:
                return file.read()

    def _one(self, index: int) -> Detection:
        track = -1 if self.tracks is None else int(self.tracks[index])
        return Detection(
            self.boxes[index],
            float(self.scores[index]),
            int(self.classes[index]),
            self.labels[index],
            None if self.masks is None else self.masks[index],
            None if self.keypoints is None else self.keypoints[index],
            None if self.corners is None else self.corners[index],
            None if track < 0 else track,
        )

    def _picture(self, given: Picture | None, channels: Channels) -> tuple[Picture, Channels]:
        if given is not None:
            return given, channels
        if self._origin is None or (own := self._origin.picture()) is None:
            raise Error("results do not keep their picture, and nothing else holds this one; pass it as `picture`")
        return own, self._origin.channels

    def _drawing(self) -> _native.Drawing:
        return _native.Drawing(
            self.width,
            self.height,
            flat(self.boxes),
            flat(self.scores),
            np.ascontiguousarray(self.classes, np.int32),
            [label.encode(errors="replace") for label in self.labels],
            [] if self.tracks is None else self.tracks.tolist(),
            flat(self.keypoints),
            flat(self.corners),
            [mask.counts.tolist() for mask in self.masks or ()],
        )


def flat(values: ArrayLike | None) -> Floats:
    return np.ascontiguousarray([] if values is None else values, np.float32).reshape(-1)


def rounded(values: Floats, decimals: int) -> Any:
    return values.astype(np.float64).round(decimals).tolist()


def as_dict(found: Detection) -> dict[str, Any]:
    entry = {
        "class": found.class_index,
        "label": found.label,
        "score": round(found.score, 4),
        "box": rounded(found.box, 1),
    }
    if found.track is not None:
        entry["track"] = found.track
    if found.mask is not None:
        entry["mask"] = found.mask.to_coco()
    if found.keypoints is not None:
        entry["keypoints"] = [[*rounded(point[:2], 1), rounded(point[2], 3)] for point in found.keypoints]
    if found.corners is not None:
        entry["corners"] = rounded(found.corners, 1)
    return entry
