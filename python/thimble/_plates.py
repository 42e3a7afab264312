import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from thimble import _native
from thimble._arguments import Device, ModelSource, Precision, Size, native_settings, real_number
from thimble._errors import Error, naming, warn_of
from thimble._loading import Reloadable, network_at, portable
from thimble._pictures import Channels, Picture, prepare
from thimble._video import Frame, Loss, Video


@dataclass(frozen=True)
class Plate:
    text: str
    """Without separators. Empty if the plate is unread or does not fit the pattern."""
    text_confidence: float
    score: float
    """The detector's, or a part of it if the reader sees no registration there."""
    box: tuple[float, float, float, float]
    """x1, y1, x2, y2 in pixels of the upright picture."""


@dataclass(frozen=True)
class Vehicle:
    plate: Plate
    """The text that its frames support most, with the box and score of its clearest view."""
    frame: int
    """The number of the frame with that view."""
    first_seen: float
    """In seconds from the start of the source."""
    last_seen: float
    sightings: int


class PlateReader(Reloadable[_native.Plates]):
    """Finds licence plates and reads them, with the built-in models unless `detector` or `reader` names another.

    `budget`, `precision` and `device` cover both networks. `pattern` is such as "@@###@@" or "fr|de". `alphabet` is for
    a reader that does not name its own.
    """

    def __init__(
        self,
        *,
        detector: ModelSource | None = None,
        reader: ModelSource | None = None,
        budget: Size | None = None,
        threads: int | None = None,
        confidence: float = 0.25,
        pattern: str | None = None,
        alphabet: str | None = None,
        precision: Precision = "full",
        device: Device = "cpu",
    ) -> None:
        super().__init__(
            detector=None if detector is None else portable(detector),
            reader=None if reader is None else portable(reader),
            budget=budget,
            threads=threads,
            confidence=real_number("confidence", confidence, 0, 1),
            pattern=pattern,
            alphabet=alphabet,
            precision=precision,
            device=device,
        )
        warn_of(self._engine.warnings())

    def read(self, picture: Picture, *, channels: Channels = "rgb") -> list[Plate]:
        """Takes what Detector.detect() takes, and returns the plates, best score first."""
        source, pixel_format, name = prepare(picture, channels)
        with naming(name):
            return [Plate(*plate) for plate in self._engine.read(source, pixel_format)]

    __call__ = read

    def vehicles(
        self,
        frames: Iterable[Frame],
        *,
        early: bool | None = None,
        text_confidence: float = 0.5,
        gap: float = 1.5,
        repeat: float = 20,
    ) -> Iterator[Vehicle]:
        """Follows plates through the frames of one Video, and yields each vehicle once, read or not.

        With `early`, the default for a camera or a pipe, that is as soon as its plate is sure. Otherwise it is when the
        plate has not been seen for `gap` seconds. One that is back within `repeat` seconds is the same visit. Those in
        view when a camera is lost are yielded then, if `frames` is the Video itself.
        """
        if isinstance(frames, str | bytes | os.PathLike):
            raise TypeError("vehicles() takes frames; give it thimble.Video(source)")
        watch = _native.VehicleWatch(
            isinstance(frames, Video) and frames._is_urgent,
            None if early is None else bool(early),
            real_number("text_confidence", text_confidence, 0, 1),
            real_number("gap", gap, 0, 3600),
            real_number("repeat", repeat, 0, 10**7),
        )
        return (Vehicle(Plate(*facts[0]), *facts[1:]) for facts in self._follow(watch, frames))

    def _follow(self, watch: _native.VehicleWatch, frames: Iterable[Frame]) -> Iterator["_native.VehicleFacts"]:
        try:
            for frame in frames._frames_and_losses() if isinstance(frames, Video) else frames:
                if isinstance(frame, Loss):
                    yield from watch.finish()
                elif isinstance(frame, Frame):
                    yield from watch.add_frame(self._engine, frame._decoded)
                    if isinstance(frames, Video):
                        frames._is_unsettled = watch.is_unsettled()
                else:
                    raise TypeError(f"vehicles() takes the frames of a Video, not {type(frame).__name__}")
        except Error:
            # Those in view when a file is cut short still count.
            yield from watch.finish()
            raise
        yield from watch.finish()

    def _load(self) -> _native.Plates:
        options = self._options
        detector = network_at(options["detector"] or os.fsdecode(_native.built_in_plate_detector()))
        reader = network_at(options["reader"] or os.fsdecode(_native.built_in_plate_reader()))
        self._networks = detector, reader
        texts = (options["alphabet"] or "").encode(), (options["pattern"] or "").encode()
        return _native.Plates(detector, reader, native_settings(options), options["confidence"], *texts)
