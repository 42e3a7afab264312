"""A copy of the build THIMBLE_BUILD that has THIMBLE_CUDA_PLUGIN as its plug-in.

As a program, it runs a Python test against such a copy: staging.py TEST [ARGUMENT...]
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["THIMBLE_BUILD"])
HELPERS = Path("libexec/thimble")
PLUGIN = HELPERS / "thimble-cuda.so"


def stage_programs(prefix: Path) -> None:
    shutil.copy(BUILD / "thimble", prefix)
    shutil.copytree(BUILD / HELPERS, prefix / HELPERS, ignore=shutil.ignore_patterns(PLUGIN.name))
    shutil.copytree(ROOT / "models", prefix / "share/thimble/models")
    shutil.copy(os.environ["THIMBLE_CUDA_PLUGIN"], prefix / PLUGIN)


def run_staged(arguments: list[str]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder)
        stage_programs(prefix)
        # Where an installation has them, from which each must find the plug-in.
        packages = prefix / "lib/python3/site-packages"
        shutil.copytree(BUILD / "python/thimble", packages / "thimble")
        for library in BUILD.glob("libthimble.so*"):
            shutil.copy(library, prefix / "lib", follow_symlinks=False)
        support = [ROOT / "tests" / name for name in ("parity", "python", "server", "support", "video", "watch")]
        variables = {
            "THIMBLE_PROGRAM": str(prefix / "thimble"),
            "THIMBLE_PARITY_DRIVER": str(BUILD / "tests/parity/parity_driver"),
            "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(prefix / "lib"), os.environ.get("LD_LIBRARY_PATH")])),
            "PYTHONPATH": os.pathsep.join(map(str, [packages, *support])),
            "OPENBLAS_NUM_THREADS": "1",
        }
        return subprocess.run([sys.executable, "-B", *arguments], env=os.environ | variables, check=False).returncode


if __name__ == "__main__":
    sys.exit(run_staged(sys.argv[1:]))
