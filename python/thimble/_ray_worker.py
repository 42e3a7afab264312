"""What runs in each of thimble.ray's actors, and how the model gets there."""

import contextlib
import hashlib
import itertools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow
import ray

from thimble import _native
from thimble._arguments import Precision, native_precision, path_bytes, shown
from thimble._detector import Detector
from thimble._errors import Error
from thimble._results import Detections
from thimble._sources import is_one_picture
from thimble._video import Video

SCHEMA = pyarrow.schema(
    [
        ("source", pyarrow.string()),
        ("frame", pyarrow.int64()),
        ("time", pyarrow.float64()),
        ("width", pyarrow.int32()),
        ("height", pyarrow.int32()),
        ("class", pyarrow.int32()),
        ("label", pyarrow.string()),
        *((name, pyarrow.float32()) for name in ("score", "x1", "y1", "x2", "y2")),
        ("error", pyarrow.string()),
    ]
)
POINTS = pyarrow.list_(pyarrow.list_(pyarrow.float32()))
# Only a model that gives such shapes has the column, so tables of plain boxes keep their layout.
SHAPE_COLUMNS = {
    _native.Shapes.masks: [("mask", pyarrow.list_(pyarrow.uint32()))],
    _native.Shapes.keypoints: [("keypoints", POINTS)],
    _native.Shapes.corners: [("corners", POINTS)],
}
PACKED_SIGNATURE = b"\x89THIMBLE"
TASK_COLUMN = "thimble_task"
ROWS_AT_A_TIME = 10_000
MOST_ATTEMPTS = 3


def packed(model: str | bytes, precision: Precision) -> tuple[bytes, str]:
    """The model, given by its path or its content, as a `.thimble` file, and its SHA-256."""
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(model, bytes):
            Path(folder, "model").write_bytes(model)
            model = f"{folder}/model"
        with open(model, "rb") as file:
            is_packed = file.read(len(PACKED_SIGNATURE)) == PACKED_SIGNATURE
        path = Path(model if is_packed else f"{folder}/model.thimble")
        if not is_packed:
            _native.pack(path_bytes(model), path_bytes(path), native_precision(precision))
        content = path.read_bytes()
    return content, hashlib.sha256(content).hexdigest()


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME", "")
    return (Path(base) if os.path.isabs(base) else Path.home() / ".cache") / "thimble"


def on_this_node(model: Any, digest: str) -> Path:
    """One file for all of the node's workers, so that they map the same pages."""
    path = cache_folder() / f"{digest}.thimble"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".partial-") as partial:
            partial.write(ray.get(model))
            partial.flush()
            os.fsync(partial.fileno())
            # A rename would replace the file that a quicker worker has mapped already.
            with contextlib.suppress(FileExistsError):
                os.link(partial.name, path)
    return path


@contextlib.contextmanager
def attempt(job: str, source: str) -> Iterator[None]:
    """Ray retries for ever, so a file that kills its worker must be given up. Only a death leaves its tally behind."""
    tally = cache_folder() / f".attempts-{hashlib.sha256(f'{job}{source}'.encode()).hexdigest()}"
    with tally.open("ab") as marks:
        if marks.tell() >= MOST_ATTEMPTS:
            raise Error(f"{MOST_ATTEMPTS} workers died while reading it")
        marks.write(b".")
    try:
        yield
    finally:
        tally.unlink(missing_ok=True)


def as_one_row(files: "pyarrow.Table") -> "pyarrow.Table":
    """A Worker takes the result as it would the table itself."""
    return pyarrow.table({TASK_COLUMN: [files.to_pylist()]})


class Worker:
    """Gives the same rows in the same order for the same files, which is what makes Ray's retries safe."""

    def __init__(self, model: list[Any], digest: str, options: dict[str, Any], stride: int, job: str) -> None:
        self.job = job
        self.stride = stride
        path = on_this_node(model[0], digest)
        try:
            self.detector = Detector(path, **options)
        except Error:
            if hashlib.sha256(path.read_bytes()).hexdigest() != digest:
                path.unlink(missing_ok=True)
            self.detector = Detector(on_this_node(model[0], digest), **options)
        self.schema = pyarrow.schema([*SCHEMA, *SHAPE_COLUMNS.get(self.detector._shapes[0], [])])

    def __call__(self, files: "pyarrow.Table") -> Iterator["pyarrow.Table"]:
        if files.column_names == [TASK_COLUMN]:
            files = pyarrow.Table.from_pylist([file for task in files[TASK_COLUMN].to_pylist() for file in task])
        columns = set(files.column_names)
        if "path" not in columns or not columns & {"location", "bytes"}:
            raise Error("the dataset needs the columns path and bytes; use read_binary_files(include_paths=True)")
        rows = []
        ahead: list[Detections] = []
        for index in range(len(files)):
            ahead = ahead or self.batch_at(files, index)
            file = files.slice(index, 1).to_pylist()[0]
            for row in self.rows_of(file, ahead.pop(0) if ahead else None):
                rows.append(row)
                if len(rows) == ROWS_AT_A_TIME:
                    yield pyarrow.Table.from_pylist(rows, self.schema)
                    rows = []
        yield pyarrow.Table.from_pylist(rows, self.schema)

    def batch_at(self, files: "pyarrow.Table", first: int) -> list[Detections]:
        """The results for the pictures from there on that go together on a GPU. Any other file is left to its turn."""
        most = self.detector._engine.most_in_batch()
        if most == 1 or "bytes" in files.column_names:
            return []
        paths = map(os.fsdecode, files.slice(first, most)["location"].to_pylist())
        pictures: list[Any] = list(itertools.takewhile(is_one_picture, paths))
        try:
            with attempt(self.job, repr(pictures)):
                return self.detector._detect_batch(pictures)
        except (Error, MemoryError):
            return []

    def rows_of(self, file: dict[str, Any], found: Detections | None = None) -> Iterator[dict[str, Any]]:
        source = file["path"]
        if found is not None:
            yield from ({"source": source, **row} for row in self.objects_in(found, 0, None))
            return
        with readable(file) as location:
            try:
                with attempt(self.job, source):
                    for row in self.results_of(location):
                        yield {"source": source, **row}
            except (Error, MemoryError) as error:
                message = str(error).removeprefix(f"{shown(location)}: ").replace(shown(location), source)
                yield {"source": source, "error": message or "out of memory"}

    def results_of(self, location: bytes) -> Iterator[dict[str, Any]]:
        path = os.fsdecode(location)
        if not _native.needs_ffmpeg(location):
            yield from self.objects_in(self.detector.detect(path), 0, None)
            return
        with Video(path, stride=self.stride, hwaccel="none") as video:
            for frame in video:
                time = None if frame._is_still else frame.time
                yield from self.objects_in(self.detector.detect(frame), frame.number, time)

    def objects_in(self, found: Detections, frame: int, time: float | None) -> Iterator[dict[str, Any]]:
        common = {"frame": frame, "time": time, "width": found.width, "height": found.height}
        if not found:
            yield common
        for each in found:
            counts = None if each.mask is None else each.mask.counts
            shapes = {"mask": counts, "keypoints": each.keypoints, "corners": each.corners}
            yield (
                common
                | {"class": each.class_index, "label": each.label, "score": each.score}
                | dict(zip(("x1", "y1", "x2", "y2"), each.box.tolist(), strict=True))
                | {name: values.tolist() for name, values in shapes.items() if values is not None}
            )


@contextlib.contextmanager
def readable(file: dict[str, Any]) -> Iterator[bytes]:
    """A path to a row's file. FFmpeg reads only files, and tells some formats by their extension."""
    if "bytes" not in file:
        yield file["location"]
        return
    extension = os.path.splitext(file["path"])[1]
    with tempfile.NamedTemporaryFile(
        suffix=extension if extension[1:].isalnum() and len(extension) < 8 else ""
    ) as copy:
        copy.write(file["bytes"] or b"")
        copy.flush()
        yield path_bytes(copy.name)
