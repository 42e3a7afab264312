import numpy as np
from numpy.typing import ArrayLike, NDArray

from thimble import _native
from thimble._arguments import real_number, whole_number
from thimble._results import flat

MOST_TRACKS = 10_000


class Tracker:
    """Gives anyone's boxes ids that stay with their objects from frame to frame. Its memory does not grow with time.

    A box that scores less than `strong_score` can continue a track, but not find one that was lost. A track ends once
    it has been out of sight for `lost_seconds`. Of each frame's boxes, the best `max_tracks` are followed.
    """

    def __init__(
        self, frame_rate: float = 25, *, strong_score: float = 0.5, lost_seconds: float = 1, max_tracks: int = 300
    ) -> None:
        self._frame_seconds = 1 / real_number("frame_rate", frame_rate, 1e-6, 1e6)
        self._tracker = _native.Tracker(
            real_number("strong_score", strong_score, 0, 1),
            real_number("lost_seconds", lost_seconds, 0, 1e9),
            whole_number("max_tracks", max_tracks, 1, MOST_TRACKS),
        )

    def update(
        self,
        boxes: ArrayLike,
        scores: ArrayLike,
        classes: ArrayLike | None = None,
        *,
        seconds: float | None = None,
    ) -> NDArray[np.int64]:
        """An id from 1 for each row of x1, y1, x2, y2, or -1 for one that is not yet followed.

        Call it for every frame, with or without boxes. `seconds` since the last are for frames that come unevenly.
        """
        rows = np.asarray(boxes, np.float32)
        if rows.size > 0 and (rows.ndim != 2 or rows.shape[1] != 4):
            raise ValueError(f"boxes are rows of x1, y1, x2, y2, not of shape {rows.shape}")
        count = rows.size // 4
        kinds = np.zeros(count, np.int32) if classes is None else np.ascontiguousarray(classes, np.int32).reshape(-1)
        weights = flat(scores)
        if len(weights) != count or len(kinds) != count:
            raise ValueError(f"there are {count} boxes, {len(weights)} scores and {len(kinds)} classes")
        if not (np.isfinite(rows).all() and np.isfinite(weights).all()):
            raise ValueError("boxes and scores must be finite")
        elapsed = self._frame_seconds if seconds is None else real_number("seconds", seconds, 0, 1e9)
        return self._tracker.update(flat(rows), weights, kinds, elapsed)
