"""Fills a folder with one picture of coloured cells in every codec, and a certificate, for carried_job.py.

PYTHONPATH must have the folders video, codecs and checks of tests/.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from colorimeter import CELLS, detect_command
from heic_writer import write_heic
from PIL import Image
from video_sweep import CODECS

SIDE = 256
FRAMES = 3
QUALITY = "-q:v 2 -b:v 8M"  # Each encoder heeds one or the other.
TIFF_COMPRESSIONS = ("tiff_lzw", "tiff_adobe_deflate", "jpeg", "lzma", "zstd")
MAKE_CERTIFICATE = (
    "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    " -keyout key.pem -out site.pem"
)


def main() -> None:
    folder = Path(sys.argv[1])
    samples = folder / "samples"
    samples.mkdir()
    cells = np.random.default_rng(0).integers(40, 216, (CELLS, CELLS, 3), np.uint8)
    picture = Image.fromarray(cells).resize((SIDE, SIDE), Image.Resampling.NEAREST)
    picture.save(folder / "cells.png")

    picture.save(samples / "picture.webp", quality=95)
    picture.save(samples / "picture.avif", quality=95)
    write_heic(picture, folder / "picture.heic", SIDE).rename(samples / "picture.heic")
    for compression in TIFF_COMPRESSIONS:
        picture.save(samples / f"picture-{compression}.tiff", compression=compression)

    for number, (encoder, containers, _, _) in enumerate(CODECS):
        layout = [] if encoder.split()[0] in ("gif", "png") else ["-pix_fmt", "yuv420p"]
        command = f"ffmpeg -v fatal -nostdin -loop 1 -i cells.png -frames:v {FRAMES} -c:v {encoder} {QUALITY}".split()
        if encoder == "gif":
            layout = ["-vf", "trim=end_frame=3,split[a][b];[a]palettegen[p];[b][p]paletteuse"]
        for container in containers.split():
            name = f"samples/video-{number}-{encoder.split()[0]}.{container}"
            subprocess.run([*command, *layout, name], cwd=folder, check=True, capture_output=True)

    subprocess.run(MAKE_CERTIFICATE.split(), cwd=folder, check=True, capture_output=True)

    options = detect_command(folder)[4:]
    (folder / "samples.json").write_text(json.dumps({"cells": cells.tolist(), "frames": FRAMES, "options": options}))


if __name__ == "__main__":
    main()
