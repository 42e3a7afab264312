"""Tries an installation that has both FFmpegs. THIMBLE_PROGRAM is its `thimble`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from product import CORPUS, Tally, thimble

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "video"))
from budgets import OVER_BUDGET, Run, Runner
from colorimeter import THIMBLE
from mock_camera import MockCamera, footage

# Loading the system's FFmpeg takes more than this, in MiB.
LEAN_PEAK = 24
CAMERA_BUDGET = 28
CAMERA_FRAMES = 100
LEAN_FILES = {
    "h264.mp4": "-c:v libx264 -preset veryfast",
    "h264.ts": "-c:v libx264 -preset ultrafast -pix_fmt yuv420p10le",
    "hevc.mkv": "-c:v libx265 -preset ultrafast -x265-params log-level=0",
    "mjpeg.avi": "-c:v mjpeg",
}


def run_with(build: str, runner: Runner, budget: float | None, *arguments: object) -> Run:
    os.environ["THIMBLE_FFMPEG"] = build
    return runner.run(budget, *arguments)


def check_files(tally: Tally, runner: Runner) -> None:
    for name, options in LEAN_FILES.items():
        runner.encode(name, "320x240", 8, options)
        own, system = (run_with(build, runner, None, name) for build in ("", "system"))
        tally.check(len(own.frames) == 8 and own.lines == system.lines, name, "the system's results")
        tally.check(own.peak < LEAN_PEAK < system.peak, name, f"{own.peak:.1f} MiB against {system.peak:.1f}")

    saving = run_with("", runner, LEAN_PEAK, "--save", "out", "h264.mp4")
    probe = "ffprobe -v error -count_frames -of csv=p=0 -show_entries stream=codec_name,nb_read_frames out/h264.mp4"
    saved = subprocess.run(probe.split(), cwd=runner.folder, capture_output=True, text=True, check=False).stdout.strip()
    tally.check(saving.status == 0 and saved == "mpeg4,8", "--save", saved)


def check_fallback(tally: Tally, runner: Runner) -> None:
    for name, frames, options in (("vp9.webm", 3, "-c:v libvpx-vp9 -deadline realtime"), ("palette.gif", 2, "")):
        runner.encode(name, "320x240", frames, options)
        own, system, alone = (run_with(build, runner, None, name) for build in ("", "system", "lean"))
        tally.check(len(own.frames) == frames and own.lines == system.lines, name, "falls back on the system's")
        tally.check(alone.status == 1 and "thimble-video" in alone.log, name, "the lean one alone says what reads it")

    named = ["--decoder", "h264_cuvid,h264", "h264.mp4"]
    own, alone = (run_with(build, runner, None, *named) for build in ("", "lean"))
    holds = len(own.frames) == 8 and alone.status == 1 and 'no decoder named "h264_cuvid"' in alone.log
    tally.check(holds, "--decoder", "a name that the lean one lacks goes to the system's")

    tight = run_with("", runner, LEAN_PEAK, "vp9.webm", "h264.mp4")
    holds = tight.status == OVER_BUDGET and len(tight.frames) == 8 and tight.peak <= LEAN_PEAK
    tally.check(holds, "no room for the system's", f"that file alone is refused, at {tight.peak:.1f} MiB")
    budget = runner.first_named("vp9.webm", "h264.mp4")
    both = runner.run(budget, "vp9.webm", "h264.mp4")
    tally.check(both.status == 0 and both.peak <= budget, "the budget named for both", f"{both.peak:.1f} of {budget}M")


def check_camera(tally: Tally, runner: Runner) -> None:
    model = runner.folder / "int8.onnx"
    thimble("quantize", CORPUS / "models/yolov5n.onnx", *sorted(CORPUS.glob("images/coco/*.jpg"))[:24], "-o", model)
    runner.command = [THIMBLE, "detect", "-m", str(model), "--threads", "2", "--max-frames", str(CAMERA_FRAMES)]
    with MockCamera(footage("1920x1080", "-preset veryfast -refs 1 -bf 0", 25), frames_per_second=25) as camera:
        least = runner.first_named(camera.address)
        run = run_with("", runner, CAMERA_BUDGET, camera.address)
    holds = run.status == 0 and len(run.frames) == CAMERA_FRAMES and run.peak <= CAMERA_BUDGET
    finding = f"{run.peak:.1f} MiB under {CAMERA_BUDGET}M; the smallest is {least}M {run.log}"
    tally.check(holds, "a 1080p camera with the int8 YOLOv5n", finding)


def main() -> int:
    tally = Tally()
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(Path(folder))
        check_files(tally, runner)
        check_fallback(tally, runner)
        if CORPUS.is_dir():
            check_camera(tally, runner)
        else:
            print(f"skipped: the camera with YOLOv5n, which needs {CORPUS}")
    return tally.close()


if __name__ == "__main__":
    sys.exit(main())
