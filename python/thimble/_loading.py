"""How objects get their models: sharing weights within a process, and loading again in another."""

import difflib
import os
import warnings
import weakref
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from thimble import _native
from thimble._arguments import ModelSource, Path, path_bytes

Engine = TypeVar("Engine")

# What the command and Ultralytics call some options.
OTHER_NAMES = {"conf": "confidence", "max_det": "max_detections", "imgsz": "input_size", "threshold": "confidence"}

_networks: "weakref.WeakValueDictionary[tuple[object, ...], _native.Network]" = weakref.WeakValueDictionary()


def absolute(path: Path) -> str:
    """So that the same file is loaded after a change of folder, or in another process."""
    return os.fsdecode(os.path.join(os.getcwdb(), path_bytes(path)) if not os.path.isabs(path) else path_bytes(path))


def portable(model: ModelSource) -> str | bytes:
    """A model's content as it is, or else its absolute path. Bytes can be a path too, but no path has a null byte."""
    if isinstance(model, bytes):
        return model if b"\0" in model else absolute(os.fsdecode(model))
    return absolute(model)


def network_at(path: ModelSource) -> _native.Network:
    """One for each state of a file, for as long as anything holds it. It takes what portable() gives."""
    if isinstance(path, bytes):
        return _native.Network.load_content(path)
    encoded = path_bytes(path)
    try:
        status = os.stat(encoded)
    except OSError:
        return _native.Network.load(encoded)
    # Another thread may have held a lock of the parent's networks at a fork.
    key = (os.getpid(), encoded, status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)
    return _networks.get(key) or _networks.setdefault(key, _native.Network.load(encoded))


class Reloadable(ABC, Generic[Engine]):
    """Is its options and nothing else: it pickles as them, and is made again from them in a child of fork().

    Each option but the model is an attribute too, and setting one makes the object again.
    """

    def __init__(self, **options: Any) -> None:
        self._options = options
        self._loaded = (self._load(), os.getpid())

    @abstractmethod
    def _load(self) -> Engine: ...

    @property
    def _engine(self) -> Engine:
        if self._loaded[1] != os.getpid():
            self._loaded = (self._load(), os.getpid())
        return self._loaded[0]

    def __getstate__(self) -> dict[str, Any]:
        return self._options

    def __setstate__(self, options: dict[str, Any]) -> None:
        # Through the constructor, which has defaults for options that are newer than the pickle; but not a subclass's.
        ours: Any = next(each for each in type(self).__mro__ if Reloadable in each.__bases__)
        ours.__init__(self, **options)

    def _change(self, name: str, value: object) -> None:
        before = dict(vars(self))
        try:
            self.__setstate__(self._options | {name: value})
        except BaseException:
            vars(self).update(before)
            raise

    def _option_names(self) -> list[str]:
        return [name for name in vars(self).get("_options", ()) if name != "model"]

    def __setattr__(self, name: str, value: Any) -> None:
        names = [] if name.startswith("_") or hasattr(type(self), name) else self._option_names()
        if name in names:
            self._change(name, value)
            vars(self).pop(name, None)
            return
        meant = difflib.get_close_matches(OTHER_NAMES.get(name, name), names, 1, 0.8)
        if meant:
            warnings.warn(f"{name} is no option, and changes nothing; did you mean {meant[0]}?", stacklevel=2)
        super().__setattr__(name, value)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in self._option_names():
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            return self._options[name]

    def __repr__(self) -> str:
        shown = {
            name: f"<{len(value)} bytes>" if isinstance(value, bytes) else repr(value)
            for name, value in self._options.items()
            if value is not None and value is not False
        }
        given = ", ".join(f"{name}={value}" for name, value in shown.items())
        return f"{type(self).__name__}({given})"
