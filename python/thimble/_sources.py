"""The pictures of lists, folders, videos and cameras, one at a time or in batches."""

import os
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from thimble import _native
from thimble._arguments import path_bytes
from thimble._errors import Error
from thimble._pictures import Picture
from thimble._video import Video

Sources: TypeAlias = Picture | Video | Iterable["Sources"]


def is_one_picture(source: Sources) -> bool:
    """False for a path that only FFmpeg can tell about."""
    if not isinstance(source, str | os.PathLike):
        return not isinstance(source, Video | list | tuple | Iterator)
    if os.path.isdir(source):
        return False
    try:
        return not _native.is_camera(path_bytes(source)) and not _native.needs_ffmpeg(path_bytes(source))
    except (Error, ValueError):
        return False  # It is refused when its turn comes.


def pictures_in(sources: Sources, stride: int, most: int) -> Iterator[tuple[list[Picture], Video | None]]:
    """Each with the Video that it is a frame of, if any. Videos that are opened here are closed here.

    Up to `most` come together where they are at hand already, as in a list or a folder. No iterator is asked early.
    """
    if isinstance(sources, Video):
        for frame in sources:
            yield [frame], sources
            del frame  # It would be charged beside the next.
    elif isinstance(sources, list | tuple) and most > 1:
        waiting: list[Any] = []
        for each in sources:
            is_picture = is_one_picture(each)
            if waiting and (not is_picture or len(waiting) == most):
                yield waiting, None
                waiting = []
            if is_picture:
                waiting.append(each)
            else:
                yield from pictures_in(each, stride, most)
        if waiting:
            yield waiting, None
    elif isinstance(sources, list | tuple | Iterator):
        for each in sources:
            yield from pictures_in(each, stride, most)
    elif not isinstance(sources, str | os.PathLike):
        yield [sources], None  # type: ignore[list-item]
    elif os.path.isdir(sources):
        files = _native.list_sources(path_bytes(sources))
        if not files:
            raise Error(f"{os.fspath(sources)} holds no pictures or videos")
        yield from pictures_in([os.fsdecode(file) for file in files], stride, most)
    elif _native.is_camera(path_bytes(sources)) or _native.needs_ffmpeg(path_bytes(sources)):
        with Video(sources, stride=stride) as video:
            yield from pictures_in(video, stride, most)
    else:
        yield [sources], None
