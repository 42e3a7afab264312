"""Runs vision networks inside a memory budget.

import thimble

detector = thimble.Detector("yolov5n.onnx", budget="16M")
found = detector("street.jpg")
print(found.labels, found.scores, found.boxes)
"""

from thimble import _native
from thimble._detector import Detections, Detector
from thimble._errors import BudgetError, Error
from thimble._memory import MemoryUsage, measure_memory
from thimble._model import Input, Model
from thimble._plates import Plate, PlateReader, Vehicle
from thimble._video import Frame, Video

__all__ = [
    "BudgetError",
    "Detections",
    "Detector",
    "Error",
    "Frame",
    "Input",
    "MemoryUsage",
    "Model",
    "Plate",
    "PlateReader",
    "Vehicle",
    "Video",
    "measure_memory",
]
__version__: str = _native.version

# Pickles name a class by its module, and must outlast the private modules' names.
for _name in __all__:
    globals()[_name].__module__ = __name__
