"""Pictures to encode, and a way to read them back with what that took."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
from colorimeter import ROOT
from numpy.typing import NDArray
from PIL import Image

PRINT_PICTURE = os.environ.get("PRINT_PICTURE", str(ROOT / "build/tests/codecs/print_picture"))
MIB = 1 << 20
ORIENTATION_TAG = 274
# How a camera stores a picture that it tags with each orientation.
STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def noise(width: int = 53, height: int = 37) -> Image.Image:
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


def scene(width: int = 150, height: int = 100) -> Image.Image:
    """Smooth enough for a lossy codec, and unlike any turn or shift of itself."""
    return noise(max(width // 30, 2), max(height // 30, 2)).resize((width, height), Image.Resampling.BICUBIC)


def save_turned(picture: Image.Image, path: Path, orientation: int, **options: Any) -> Path:
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = orientation
    (picture.transpose(STORED[orientation]) if orientation > 1 else picture).save(path, exif=exif, **options)
    return path


class PictureCase(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def save(self, picture: Image.Image, name: str, **options: Any) -> Path:
        picture.save(self.folder / name, **options)
        return self.folder / name

    def write(self, name: str, content: bytes) -> Path:
        (self.folder / name).write_bytes(content)
        return self.folder / name

    def make(self, command: str) -> Path:
        """Runs a tool whose last argument is the file that it writes."""
        result = subprocess.run(command.split(), cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 0, result.stderr)
        return self.folder / command.split()[-1]

    def decode(self, path: Path) -> NDArray[np.uint8]:
        """Also holds any helper to the memory that was stated, which it leaves in `stated_bytes`."""
        result = subprocess.run([PRINT_PICTURE, path], capture_output=True, check=False)
        self.assertEqual(result.returncode, 0, result.stderr)
        width, height, self.stated_bytes, self.helper_bytes = map(int, result.stderr.split())
        self.assertLessEqual(self.helper_bytes, self.stated_bytes, path.name)
        return np.frombuffer(result.stdout, np.uint8).reshape(height, width, 3)

    def assert_reads(self, path: Path, expected: Any, *, mean_error: float = 0) -> None:
        wanted = np.asarray(expected.convert("RGB") if isinstance(expected, Image.Image) else expected)
        pixels = self.decode(path)
        self.assertEqual(pixels.shape, wanted.shape, path.name)
        self.assertLessEqual(np.abs(pixels.astype(np.int16) - wanted).mean(), mean_error, path.name)

    def assert_refused(self, path: Path, cause: str) -> None:
        result = subprocess.run([PRINT_PICTURE, path], capture_output=True, check=False)
        self.assertEqual(result.returncode, 1, path.name)
        self.assertRegex(result.stderr.decode(), cause)
