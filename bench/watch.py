"""`thimble watch` on a drawn, noisy 1080p yard at 25 frames a second. It exits with 1 if a target is missed."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from mock_camera import MockCamera
from site_case import ROOT, THIMBLE, Service, units_of
from yard import LISTED, STRANGER, drive, empty, film

SIZE, RATE = (1920, 1080), 25
ROUNDS = 5
MOST_CPU_RATIO = 1.2
MOST_SECONDS = 1


def configure(folder: Path, source: Any, **camera: Any) -> Path:
    settings = {"threads": 1, "cameras": {"gate": {"source": str(source), "plates": {}, "hwaccel": "none"} | camera}}
    (folder / "watch.yaml").write_text(json.dumps(settings))
    return folder / "watch.yaml"


def run(*words: Any) -> tuple[float, list[Any]]:
    """Its processor time, and its lines."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    text = subprocess.run([THIMBLE, *map(str, words)], capture_output=True, text=True, check=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, list(map(json.loads, text.splitlines()))


def idle_cost(folder: Path) -> bool:
    # Whole groups of pictures can be joined as they are.
    piece = film(folder / "piece.h264", [empty(4)], SIZE, RATE, has_clock=True).read_bytes()
    yard = folder / "yard.h264"
    yard.write_bytes(piece * 10)
    decoding = "detect", "-m", ROOT / "models/plate-detector.onnx", "--threads", 1, "--hwaccel", "none"
    rounds = [
        (run(*decoding, "--vid-stride", 10**6, yard)[0], run("watch", configure(folder, yard))[0])
        for _ in range(ROUNDS)
    ]
    alone, gated = map(statistics.median, zip(*rounds, strict=True))
    ungated = run("watch", configure(folder, yard, motion=False))[0]
    print(f"40 s of an empty yard at {8 * len(piece) / 4e6:.1f} Mbit/s: decoding alone takes {alone:.2f} s of CPU,")
    print(f"  watch {gated / alone:.2f} times that, and without its gate {ungated / alone:.2f}")
    return bool(gated / alone <= MOST_CPU_RATIO)


def arrivals(events: list[Any]) -> list[Any]:
    return [each for each in events if each["event"] == "arrived"]


def traffic(folder: Path) -> bool:
    visits = [(LISTED, 3, 1), (STRANGER, 1, 1), (LISTED, 6, 0.6), ("", 2, 1)]
    shots, starts = [], [0.0]
    for text, seconds, scale in visits:
        shots += [empty(3.2), drive(text, seconds, 0, 1.6, scale=scale)]
        starts.append(starts[-1] + 3.2 + seconds)
    scene = film(folder / "traffic.h264", shots, SIZE, RATE)
    gated, ungated = (arrivals(run("watch", configure(folder, scene, motion=gate))[1]) for gate in (True, False))
    misses_none = [each["text"] for each in gated] == [each["text"] for each in ungated] != []
    print(f"arrivals with the gate: {[each['text'] for each in gated]}; without: {[each['text'] for each in ungated]}")

    # A plate is readable from the first frame that gives its text, when that frame is read alone.
    frames = folder / "frames"
    frames.mkdir()
    firsts = [start + 3.2 for start, (text, _, _) in zip(starts, visits, strict=False) if text]
    chosen = "+".join(f"between(n,{round(first * RATE)},{round((first + 3) * RATE)})" for first in firsts)
    options = "-vf", f"select='{chosen}'", "-fps_mode", "passthrough", "-frame_pts", "1", "-q:v", "2"
    subprocess.run(["ffmpeg", "-v", "error", "-r", str(RATE), "-i", scene, *options, frames / "%05d.jpg"], check=True)
    texts = {
        int(Path(line["source"]).stem) / RATE: [
            each["text"] for each in line["detections"] if each["text_confidence"] >= 0.5
        ]
        for line in run("plates", "--threads", 1, frames)[1]
    }
    wanted = [text for text, _, _ in visits if text]
    readable = [
        min(t for t in texts if t >= first - 0.02 and text in texts[t])
        for first, text in zip(firsts, wanted, strict=True)
    ]
    with (
        MockCamera(units_of(scene), frames_per_second=RATE) as camera,
        Service([THIMBLE, "watch", str(configure(folder, camera.address))]) as service,
    ):
        service.wait_until(lambda: camera.play_began > 0)
        delays = [
            service.next_event("arrived", text=text)["read_at"] - camera.play_began - since
            for text, since in zip(wanted, readable, strict=True)
        ]
    print(
        "over RTSP, from the sending of the first readable frame to the event:", *(f"{each:.2f} s" for each in delays)
    )
    return misses_none and max(delays) <= MOST_SECONDS


def main() -> int:
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as name:
        results = [idle_cost(Path(name)), traffic(Path(name))]
    print(f"{'all targets are met' if all(results) else 'a target is missed'} ({time.monotonic() - began:.0f} s)")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
