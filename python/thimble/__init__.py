"""Runs vision networks inside a memory budget.

import thimble

detector = thimble.Detector("yolov5n.onnx", budget="16M")
found = detector("street.jpg")
print(found.labels, found.scores, found.boxes)
"""

import importlib as _importlib
import typing as _typing

from thimble import _native

if _typing.TYPE_CHECKING:
    from thimble._classifier import Classes, Classifier
    from thimble._dense import DenseModel
    from thimble._detector import Detector
    from thimble._errors import BudgetError, Error, ModelWarning
    from thimble._memory import MemoryUsage, measure_memory
    from thimble._model import Input, Model
    from thimble._model_options import Preprocessing
    from thimble._plates import Plate, PlateReader, Vehicle
    from thimble._quantize import Quantization, quantize
    from thimble._results import Detection, Detections, Mask
    from thimble._tracker import Tracker
    from thimble._validate import Accuracy, ClassAccuracy, ShapeAccuracy, validate
    from thimble._video import Frame, Video

__all__ = [
    "Accuracy",
    "BudgetError",
    "ClassAccuracy",
    "Classes",
    "Classifier",
    "DenseModel",
    "Detection",
    "Detections",
    "Detector",
    "Error",
    "Frame",
    "Input",
    "Mask",
    "MemoryUsage",
    "Model",
    "ModelWarning",
    "Plate",
    "PlateReader",
    "Preprocessing",
    "Quantization",
    "ShapeAccuracy",
    "Tracker",
    "Vehicle",
    "Video",
    "measure_memory",
    "quantize",
    "validate",
]
__version__: str = _native.version


def _publish(*modules: str) -> None:
    for module in modules:
        members = vars(_importlib.import_module(f"{__name__}.{module}"))
        for name in members.keys() & __all__:
            # Pickles name a class by its module, and must outlast the private modules' names.
            members[name].__module__ = __name__
            globals()[name] = members[name]


def __dir__() -> list[str]:
    return sorted(globals().keys() | __all__)


_publish("_errors", "_memory")

if not _typing.TYPE_CHECKING:
    # The rest waits for its first use, because importing NumPy starts the threads of its BLAS.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        _publish("_video", "_model_options", "_results", "_tracker", "_classifier", "_dense", "_detector", "_model")
        _publish("_plates", "_quantize", "_validate")
        return globals()[name]
