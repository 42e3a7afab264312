"""The main job, for an installed Python package. Run it in a folder that stage_inputs has filled."""

import sys
from pathlib import Path

import numpy as np

import thimble

package = Path(thimble.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert (package / "py.typed").exists()

assert [plate.text for plate in thimble.PlateReader(budget="16M")("car.jpg")] == ["C2874HY"]
if Path("yolov5n.onnx").exists():
    assert "bus" in thimble.Detector("yolov5n.onnx", budget="16M")("bus.jpg").labels
vehicles = thimble.PlateReader().vehicles(thimble.Video("barrier.mp4", stride=4))
assert "KX7351R" in [vehicle.plate.text for vehicle in vehicles]
with thimble.measure_memory() as usage:
    np.ones(10**7)
assert usage.peak_bytes // 10**6 == 80, usage
print(f"ok: Python {sys.version.split()[0]}, NumPy {np.__version__}; np.ones(10**7) is {usage}")
