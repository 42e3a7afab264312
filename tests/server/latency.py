"""What a client waits, beside what the engine takes for the same pixels: latency.py MODEL PICTURE SIDE"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import zmq
from PIL import Image
from running import THIMBLE, Server, encoded, post, tensor_request

ROUNDS = 5
RUNS = 20


def median_milliseconds(action: Callable[[], object]) -> float:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def main() -> None:
    model, side = Path(sys.argv[1]), int(sys.argv[3])
    region = Image.open(sys.argv[2]).convert("RGB").resize((side, side))
    pixels = np.asarray(region)[None]
    form = post(encoded(region))
    as_bytes, as_floats = map(tensor_request, (pixels, pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255))
    with (
        Server("--zmq", "tcp://127.0.0.1:*", "--imgsz", side, model=model) as server,
        tempfile.NamedTemporaryFile(suffix=".png") as file,
    ):
        region.save(file.name)
        bench = [THIMBLE, "bench", str(model), "--image", file.name, "--imgsz", str(side), "--json"]
        peer: Any = zmq.Context.instance().socket(zmq.REQ)
        peer.connect(server.endpoint)

        def over_http() -> None:
            assert server.ask(form)[0] == 200

        def over_zmq(frames: list[bytes]) -> None:
            peer.send_multipart(frames)
            assert len(peer.recv()) == 480

        ways: dict[str, Callable[[], float]] = {
            "thimble bench --image": lambda: json.loads(subprocess.check_output(bench))["latency_ms_median"],
            "ZeroMQ, NHWC bytes": lambda: median_milliseconds(lambda: over_zmq(as_bytes)),
            "ZeroMQ, NCHW floats": lambda: median_milliseconds(lambda: over_zmq(as_floats)),
            "HTTP, JPEG": lambda: median_milliseconds(over_http),
        }
        rounds = [[measure() for measure in ways.values()] for _ in range(ROUNDS)]
    for name, milliseconds in zip(ways, np.median(rounds, axis=0), strict=True):
        print(f"{milliseconds:7.1f} ms  {name}")


if __name__ == "__main__":
    main()
