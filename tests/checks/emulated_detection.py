"""Runs one detection under an emulator, and compares it with the same one on this CPU.

usage: emulated_detection.py KERNELS EMULATOR... PROGRAM
where KERNELS names the kernel set that the program should choose there.
"""

import json
import os
import subprocess
import sys

from product import CORPUS, ROOT, Tally, detect

MODEL = CORPUS / "models" / "yolov5n.onnx"
PICTURE = ROOT / "examples" / "coffee.jpg"


def main() -> int:
    kernels, *program = sys.argv[1:]
    command = [*program, "detect", "-m", str(MODEL), "--format", "jsonl", "--threads", "2", str(PICTURE)]
    tally = Tally()

    # The refusal of an unknown set lists the supported ones, best first.
    environment = {**os.environ, "THIMBLE_TARGET": "none"}
    refusal = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    supported = (refusal.stderr + refusal.stdout).partition("runs only: ")[2].partition("\n")[0]
    tally.check(supported.startswith(kernels), f"the best kernels are {kernels}", supported)

    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    emulated = json.loads(output)["detections"]
    native = detect(MODEL, PICTURE)[0]["detections"]
    labels = [found["label"] for found in emulated]
    tally.check(bool(labels) and labels == [found["label"] for found in native], "the same objects", ", ".join(labels))
    for there, here in zip(emulated, native, strict=False):
        score = abs(there["score"] - here["score"])
        box = max(abs(a - b) for a, b in zip(there["box"], here["box"], strict=True))
        tally.check(score <= 2e-4 and box <= 0.11, here["label"], f"score off by {score:.4f}, box by {box:.1f} pixels")
    return tally.close()


if __name__ == "__main__":
    sys.exit(main())
