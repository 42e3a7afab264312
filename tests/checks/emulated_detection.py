"""Runs one detection under an emulator, and compares it with the same one on this CPU.

usage: emulated_detection.py KERNELS float32|int8|half EMULATOR... PROGRAM
where KERNELS names the kernel set that the program should choose there.
"""

import json
import os
import subprocess
import sys

from product import CORPUS, ROOT, Tally, detect

PICTURE = ROOT / "examples" / "coffee.jpg"

# The model, its precision there, and how far a score and a box may be from those at full precision here. With int8, a
# last bit in a table of SiLU can move a value by a level, and later layers carry that on.
CASES = {
    "float32": ("yolov5n.onnx", "full", 2e-4, 0.11),
    "int8": ("yolov5n-int8-qdq.onnx", "full", 0.05, 6.0),
    "half": ("yolov5n.onnx", "half", 0.01, 1.0),
}


def main() -> int:
    kernels, arithmetic, *program = sys.argv[1:]
    name, precision, most_score, most_box = CASES[arithmetic]
    model = CORPUS / "models" / name
    options = ["--precision", precision, "--format", "jsonl", "--threads", "2"]
    command = [*program, "detect", "-m", str(model), *options, str(PICTURE)]
    tally = Tally()

    # The refusal of an unknown set lists the supported ones, best first.
    environment = {**os.environ, "THIMBLE_TARGET": "none"}
    refusal = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    supported = (refusal.stderr + refusal.stdout).partition("runs only: ")[2].partition("\n")[0]
    tally.check(supported.split(", ")[0] == kernels, f"the best kernels are {kernels}", supported)

    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    emulated = json.loads(output)["detections"]
    native = detect(model, PICTURE)[0]["detections"]
    labels = [found["label"] for found in emulated]
    tally.check(bool(labels) and labels == [found["label"] for found in native], "the same objects", ", ".join(labels))
    for there, here in zip(emulated, native, strict=False):
        score = abs(there["score"] - here["score"])
        box = max(abs(a - b) for a, b in zip(there["box"], here["box"], strict=True))
        finding = f"score off by {score:.4f}, box by {box:.1f} pixels"
        tally.check(score <= most_score and box <= most_box, here["label"], finding)
    return tally.close()


if __name__ == "__main__":
    sys.exit(main())
