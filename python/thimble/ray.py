"""Detection over an archive of pictures and videos, on a Ray cluster. It needs `pip install 'thimble-vision[ray]'`.

detector = thimble.Detector("yolov5n.onnx", budget="16M")
thimble.ray.write_parquet("/archive", detector, "/results")
"""

import math
import os
import uuid
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

try:
    import pyarrow
    import ray
    import ray.data
except ModuleNotFoundError as missing:
    raise ImportError("thimble.ray needs Ray Data: pip install 'thimble-vision[ray]'") from missing

from thimble import _native
from thimble._arguments import Device, Path, native_device, path_bytes, shown, whole_number
from thimble._detector import Detector
from thimble._errors import Error
from thimble._ray_worker import Worker, as_one_row, packed

__all__ = ["detect", "write_parquet"]

Sources: TypeAlias = Path | Iterable[Path] | ray.data.Dataset

_MOST_PICTURES_IN_A_TASK = 64
_LEAST_TASKS_FOR_A_WORKER = 4
_ROWS_IN_A_FILE = 100_000
_GPU_PARTS = 10_000  # Ray counts no finer.


def detect(
    sources: Sources, detector: Detector, *, workers: int | None = None, stride: int = 1, device: Device | None = None
) -> ray.data.Dataset:
    """A lazy dataset with a row for each object, for each picture or frame that has none, and for each error.

    `sources` are files and folders that every node can read, or a dataset with the columns `path` and `bytes`. Each
    worker gets a copy of `detector`, with one thread unless that names more, and reserves as many CPUs. By default
    the workers grow in number as the cluster allows. Of a video, every `stride`-th frame is looked at.

    `device` stands in place of the detector's, so this process needs no GPU. The workers divide the cluster's GPUs.
    """
    if not isinstance(detector, Detector):
        raise TypeError(f"detector must be a thimble.Detector, not {type(detector).__name__}")
    stride = whole_number("stride", stride, 1)
    workers = None if workers is None else whole_number("workers", workers, 1)
    options: dict[str, Any] = detector._options | {"threads": detector._options["threads"] or 1}
    options["device"] = device or options["device"]
    gpu_share = _gpu_share(options, workers)
    if options["labels"] is not None:
        options["labels"] = list(detector.labels)  # Other nodes may lack their file.
    files = sources if isinstance(sources, ray.data.Dataset) else _files_in(sources)
    model, digest = packed(options.pop("model"), options["precision"])
    # A list keeps the reference a reference: only a node that lacks the model fetches it.
    model_reference = [ray.put(model)]
    if isinstance(files, dict):
        expected_workers = workers or int(ray.cluster_resources().get("CPU", 1)) or 1
        tasks = _tasks(files, expected_workers)
        files = ray.data.from_arrow(list(map(as_one_row, tasks) if gpu_share else tasks))
    return files.map_batches(
        Worker,
        fn_constructor_args=(model_reference, digest, options, stride, uuid.uuid4().hex),
        compute=ray.data.ActorPoolStrategy(size=workers) if workers else ray.data.ActorPoolStrategy(min_size=1),
        num_cpus=options["threads"],
        num_gpus=gpu_share,
        # With GPUs Ray demands a size, and would join tasks until it is reached.
        batch_size=1 if gpu_share else None,
        batch_format="pyarrow",
    )


def write_parquet(
    sources: Sources,
    detector: Detector,
    output: Path,
    *,
    workers: int | None = None,
    stride: int = 1,
    device: Device | None = None,
) -> None:
    """Writes the rows of detect() into `output`, a folder or a URI. It must be new, so that no row is there twice."""
    target = os.fspath(output)
    if "://" not in target:
        target = os.path.abspath(target)
        if os.path.exists(target):
            raise Error(f"{target} exists already; name a new folder")
    rows = detect(sources, detector, workers=workers, stride=stride, device=device)
    rows.write_parquet(target, mode=ray.data.SaveMode.ERROR, min_rows_per_file=_ROWS_IN_A_FILE)


def _gpu_share(options: dict[str, Any], workers: int | None) -> float | None:
    """What each worker reserves. Ray hides every GPU from one that reserves none."""
    device = native_device(options["device"])
    if device == _native.Device.cpu or (device == _native.Device.auto and options["budget"] is not None):
        return None
    if not ray.is_initialized():
        ray.init()
    gpus: float = ray.cluster_resources().get("GPU", 0)
    if gpus == 0 and device == _native.Device.cuda:
        raise Error('the Ray cluster has no GPU; start a node with one, or use device="cpu"')
    if gpus == 0:
        return None
    # Rounded down, or the last of three would not fit.
    return math.floor(_GPU_PARTS / math.ceil((workers or 1) / gpus)) / _GPU_PARTS


def _files_in(sources: Path | Iterable[Path]) -> dict[bytes, bytes]:
    """From each file's absolute path to its name as given."""
    given = [sources] if isinstance(sources, str | bytes | os.PathLike) else sources
    files: dict[bytes, bytes] = {}
    for source in map(path_bytes, given):
        if b"://" in source:
            address = _native.without_secrets(source)
            raise ValueError(f"{address} is not a file or folder; for a store, pass ray.data.read_binary_files()")
        for name in _native.list_sources(source):
            location = os.path.join(os.getcwdb(), name)
            files.setdefault(location if b".." in name else os.path.normpath(location), name)
    if not files:
        raise Error("the sources hold no pictures or videos")
    return files


def _tasks(files: dict[bytes, bytes], workers: int) -> Iterator["pyarrow.Table"]:
    """Each video is a task of its own, and they go first so that none holds up the end."""
    videos = [path for path in files if _native.has_video_extension(path)]
    pictures = sorted(files.keys() - set(videos))
    size = min(math.ceil(len(files) / (_LEAST_TASKS_FOR_A_WORKER * workers)), _MOST_PICTURES_IN_A_TASK)
    groups = [[video] for video in videos] + [pictures[first : first + size] for first in range(0, len(pictures), size)]
    for group in groups:
        yield pyarrow.table({"path": [shown(files[path]) for path in group], "location": group})
