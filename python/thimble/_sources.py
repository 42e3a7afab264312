"""The pictures of lists, folders, videos and cameras, one at a time."""

import os
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from thimble import _native
from thimble._arguments import path_bytes
from thimble._errors import Error
from thimble._pictures import Picture
from thimble._video import Video

Sources: TypeAlias = Picture | Video | Iterable["Sources"]


def pictures_in(sources: Sources, stride: int) -> Iterator[tuple[Picture, Video | None]]:
    """Each with the Video that it is a frame of, if any. Videos that are opened here are closed here."""
    if isinstance(sources, Video):
        for frame in sources:
            yield frame, sources
            del frame  # It would be charged beside the next.
    elif isinstance(sources, list | tuple | Iterator):
        for each in sources:
            yield from pictures_in(each, stride)
    elif not isinstance(sources, str | os.PathLike):
        yield sources, None  # type: ignore[misc]
    elif os.path.isdir(sources):
        files = _native.list_sources(path_bytes(sources))
        if not files:
            raise Error(f"{os.fspath(sources)} holds no pictures or videos")
        yield from pictures_in([os.fsdecode(file) for file in files], stride)
    elif _native.is_camera(path_bytes(sources)) or _native.needs_ffmpeg(path_bytes(sources)):
        with Video(sources, stride=stride) as video:
            yield from pictures_in(video, stride)
    else:
        yield sources, None
