"""32 clients at once against a server at its smallest budget: load.py [SECONDS]

Every request must get the answer that `thimble detect` or `thimble plates` gives, or the refusal that it deserves, and
the server's memory must stay flat and inside the budget. It uses YOLOv5n and photographs if the corpus is there.
"""

import contextlib
import json
import os
import random
import select
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import zmq
from deepstack.core import DeepstackException, DeepstackObject
from PIL import Image
from running import (
    CAR,
    DETECTION,
    MODEL,
    PATIENCE_SECONDS,
    ROOT,
    Server,
    agrees,
    encoded,
    head,
    post,
    printed,
    read_reply,
    rows_agree,
    smallest_budget,
    tensor_request,
)

CORPUS = Path(os.environ.get("THIMBLE_SHARED", ROOT.parent / "shared")) / "corpus"
DETECTOR = CORPUS / "models/yolov5n.onnx" if CORPUS.is_dir() else MODEL
OPTIONS = "--zmq", "tcp://127.0.0.1:*", "--queue", 16, "--timeout", 3, "--max-body", "8M", "--workers", 2
MOST_GROWTH_MEBIBYTES = 0.5
MALFORMED = [
    (b"HELLO\r\n\r\n", 400),
    (head("Content-Length: many"), 400),
    (head("Transfer-Encoding: chunked") + b"zz\r\n", 400),
    (head("Cookie: " + "c" * 40000), 431),
    (head("Content-Type: multipart/form-data; boundary=a", "Content-Length: 9") + b"--a\r\nx: y", 400),
    (post(b"not a picture"), 400),
    (post(CAR.read_bytes()[:20000]), 400),
    (post(b"", "/v1/vision/custom/../../etc/passwd"), 404),
    (post(bytes(9 << 20)), 413),
    (post(encoded(Image.new("RGB", (4000, 3000)), progressive=True)), 413),
]


def reference(picture: bytes) -> Any:
    return printed(picture, "detect", "-m", DETECTOR, "--imgsz", 640, "--max-det", 20)


def outcome(reply: tuple[int, Any], expected: Any = None, deserved: int = 200) -> str:
    status, body = reply
    if status == 503 and "busy" in body["error"]:
        return "503"
    assert status == deserved, reply
    assert status != 200 or agrees(body["predictions"], expected), (reply, expected)
    return "right" if status == 200 else str(status)


class Clients:
    """Each method makes one request and returns its outcome, or fails."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.paths = [CAR, *sorted(CORPUS.glob("images/common/*")), *sorted(CORPUS.glob("images/variants/exif/*6*"))]
        self.pictures = [path.read_bytes() for path in self.paths]
        self.pictures.append(encoded(Image.open(self.paths[-1]).convert("RGB").resize((4000, 3000)), quality=97))
        self.expected = [reference(picture) for picture in self.pictures]
        self.plates = printed(self.pictures[0], "plates", "--imgsz", 640)
        region = Image.open(self.paths[len(self.paths) // 2]).convert("RGB").resize((640, 640))
        self.in_region = reference(encoded(region, "PNG"))
        pixels = np.asarray(region)[None]
        self.tensors = tensor_request(pixels), tensor_request(pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255)

    def deepstack(self, chance: random.Random, _: Any) -> str:
        index = chance.randrange(len(self.pictures))
        client = DeepstackObject("127.0.0.1", self.server.port, "", PATIENCE_SECONDS, 0.25)
        try:
            return outcome((200, {"predictions": client.detect(self.pictures[index])}), self.expected[index])
        except DeepstackException as error:
            assert "status code: 503" in str(error), error
            return "503"

    def curl(self, chance: random.Random, _: Any) -> str:
        index = chance.randrange(len(self.paths))
        command = [
            "curl",
            "-sS",
            "-w",
            "%{http_code}",
            "-F",
            f"image=@{self.paths[index]}",
            self.server.url + DETECTION,
        ]
        output = subprocess.run(command, capture_output=True, check=True).stdout
        return outcome((int(output[-3:]), json.loads(output[:-3])), self.expected[index])

    def plate(self, *_: Any) -> str:
        return outcome(self.server.ask(post(self.pictures[0], "/v1/vision/alpr")), self.plates)

    def slow(self, *_: Any) -> str:
        request = post(self.pictures[0])
        step = len(request) // 10
        with self.server.connect() as connection:
            for start in range(0, len(request), step):
                time.sleep(0.1)
                connection.sendall(request[start : start + step])
            return outcome(read_reply(connection), self.expected[0])

    def stalled(self, chance: random.Random, _: Any) -> str:
        with self.server.connect(chance.choice([b"POST /", head("Content-Length: 500000")])) as connection:
            while not select.select([connection], [], [], 0.2)[0]:
                connection.send(b"x")
            return outcome(read_reply(connection), deserved=408)

    def malformed(self, chance: random.Random, _: Any) -> str:
        request, deserved = chance.choice(MALFORMED)
        return outcome(self.server.ask(request), deserved=deserved)

    def vanishing(self, chance: random.Random, _: Any) -> str:
        request = post(self.pictures[0])
        self.server.connect(request[: chance.choice([None, chance.randrange(len(request))])]).close()
        return "hung up"

    def frigate(self, chance: random.Random, peer: Any) -> str:
        header, data = chance.choice(self.tensors)
        is_cut = chance.random() < 0.1
        peer.send_multipart([header, data[1:] if is_cut else data])
        reply = peer.recv()
        assert "describes" in json.loads(reply)["error"] if is_cut else rows_agree(reply, self.in_region, (640, 640))
        return "error" if is_cut else "right"


def keep_asking(ask: Callable[[random.Random, Any], str], seed: int, endpoint: str, until: float) -> Counter[str]:
    chance = random.Random(seed)
    outcomes: Counter[str] = Counter()
    with contextlib.ExitStack() as stack:
        peer: Any = None
        if ask.__name__ == "frigate":
            peer = stack.enter_context(zmq.Context.instance().socket(zmq.REQ))
            peer.linger, peer.rcvtimeo = 0, 1000 * PATIENCE_SECONDS
            peer.connect(endpoint)
        while time.monotonic() < until:
            result = ask(chance, peer)
            outcomes[f"{ask.__name__:10} {result}"] += 1
            if result != "right":
                time.sleep(0.1)
    return outcomes


def main() -> int:
    seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 60
    budget = smallest_budget(*OPTIONS, model=DETECTOR)
    with Server(*OPTIONS, "--budget", f"{budget}M", model=DETECTOR) as server, ThreadPoolExecutor(32) as pool:
        each = Clients(server)
        kinds: list[Callable[[random.Random, Any], str]] = [each.deepstack] * 12 + [each.curl] * 2 + [each.plate] * 3
        kinds += [each.slow] * 4 + [each.stalled] * 3 + [each.malformed] * 5 + [each.vanishing] + [each.frigate] * 2
        assert len(kinds) == 32
        descriptors = Path(f"/proc/{server.process.pid}/fd")
        open_before = len(list(descriptors.iterdir()))
        until = time.monotonic() + seconds
        clients = [pool.submit(keep_asking, ask, seed, server.endpoint, until) for seed, ask in enumerate(kinds)]
        samples = []
        while time.monotonic() < until:
            samples.append(server.mebibytes("VmRSS"))
            time.sleep(0.02)
        outcomes = sum((client.result() for client in clients), Counter[str]())
        time.sleep(1)
        open_after, peak = len(list(descriptors.iterdir())), server.mebibytes("VmHWM")

    for name, count in sorted(outcomes.items()):
        print(f"{count:7}  {name}")
    # Pictures and tensors come and go, so a leak shows in the low readings.
    sixths = [statistics.quantiles(part, n=10)[0] for part in np.array_split(samples, 6)]
    print(f"{outcomes.total()} requests in {seconds:g} s to {DETECTOR.name}")
    print("RSS, first decile of each sixth of the time:", " ".join(f"{low:.1f}" for low in sixths), "MiB")
    print(f"peak {peak:.1f} MiB in a budget of {budget:g}; {open_before} descriptors before and {open_after} after")
    verdicts = {
        "the budget holds": peak <= budget,
        "RSS is flat": min(sixths[-2:]) - min(sixths[1:3]) <= MOST_GROWTH_MEBIBYTES,
        "no descriptor leaks": open_after <= open_before,
        "every kind of good client is served": all(
            outcomes[f"{name:10} right"] for name in ("deepstack", "curl", "plate", "slow", "frigate")
        ),
    }
    for claim, holds in verdicts.items():
        print("ok   " if holds else "FAIL ", claim)
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
