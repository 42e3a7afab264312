"""Seeded jobs over codecs, containers, sizes, damage and cameras: no budget is passed, and every named one works.

Each job is first refused under 1M. It then runs at the budget that was named, and at one drawn from around that. Only a
stream that was damaged or changes its size may be refused at a named budget, and the message has to say why.
"""

import argparse
import contextlib
import os
import random
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "video"))
from budgets import CHANGE, OVER_BUDGET, Run, Runner
from mock_camera import MockCamera, footage

X264 = "libx264 -preset ultrafast"
X265 = "libx265 -preset ultrafast -x265-params log-level=0"
# The encoder, its containers, the most frames that it makes quickly, and options of which one is drawn.
CODECS = [
    (X264, "mp4 mkv ts h264 flv avi", 20, ["-tune zerolatency", "-refs 4 -bf 3", "-refs 16", "-flags +ildct -bf 2"]),
    (X264, "mov nut mkv", 12, ["-pix_fmt yuv420p10le -refs 2 -bf 1", "-pix_fmt yuv444p -qp 0", "-slices 8 -g 1"]),
    (f"{X265}:bframes=0", "mp4 mkv ts hevc", 10, ["", "-pix_fmt yuv420p10le"]),
    (f"{X265}:ctu=16:min-cu-size=8:ref=3", "mp4 mkv ts hevc", 10, ["", "-pix_fmt yuv422p"]),
    ("libvpx -deadline realtime -cpu-used 16", "webm ivf", 12, [""]),
    ("libvpx-vp9 -deadline realtime -cpu-used 8", "webm mp4 ivf", 12, ["", "-pix_fmt yuv444p"]),
    ("libsvtav1 -preset 13 -svtav1-params lp=1", "mkv mp4", 18, ["", "-pix_fmt yuv420p10le"]),
    ("mjpeg", "avi mov mjpeg", 4, ["-q:v 1 -pix_fmt yuvj444p", ""]),
    ("mpeg4", "avi mp4 mkv", 12, ["-bf 2", "-q:v 1"]),
    ("mpeg2video", "mpg ts", 12, ["-bf 2", "-pix_fmt yuv422p -q:v 1"]),
    ("wmv2", "wmv", 8, [""]),
    ("flv", "flv", 8, [""]),
    ("ffv1", "mkv avi", 3, ["", "-level 3 -slices 12 -context 1"]),
    ("prores", "mov", 2, [""]),
    ("huffyuv", "avi", 2, [""]),
    ("jpeg2000", "mov mkv", 1, ["-pix_fmt yuv420p", "-pix_fmt rgb48"]),
    ("png -compression_level 1", "mov", 3, ["", "-pix_fmt pal8"]),
    ("rawvideo", "avi nut", 3, ["-pix_fmt bgr24", "-pix_fmt yuv420p", "-pix_fmt pal8"]),
    ("wrapped_avframe", "y4m", 3, [""]),
    ("gif", "gif", 3, [""]),
]
FILE_SIZES = ["176x144", "642x362", "960x1280", "1280x720", "1280x720", "1920x1080"]
CAMERA_SIZES = ["320x240", "704x576", "1280x720", "1920x1080"]
DAMAGE = ["", "", "", "", "cut", "zeros", "noise", "flips", "grows"]
# Of the whole machine's decoding in a job of cameras.
MOST_CAMERA_PIXELS = 8_000_000


@dataclass
class Job:
    title: str
    arguments: list[object]
    is_sound: bool
    has_cameras: bool = False

    @property
    def is_forecast(self) -> bool:
        """Cameras take more frames where there is room."""
        return self.is_sound and not self.has_cameras


def damage(path: Path, kind: str, dice: random.Random) -> None:
    data = bytearray(path.read_bytes())
    if kind == "cut":
        del data[dice.randrange(len(data) // 2, len(data)) :]
    if kind == "noise":
        start = dice.randrange(len(data) // 4, len(data))
        data[start : start + 20000] = dice.randbytes(20000)
    for _ in range(30 if kind == "flips" else 0):
        data[dice.randrange(len(data))] ^= 1 << dice.randrange(8)
    path.write_bytes(data)
    if kind == "zeros":
        os.truncate(path, len(data) + (120 << 20))


def file_job(runner: Runner, dice: random.Random, first_codec: int) -> Job:
    job = Job("", [], is_sound=True)
    for index in range(dice.choice([1, 1, 1, 3])):
        encoder, containers, frames, choices = CODECS[first_codec] if index == 0 else dice.choice(CODECS)
        name, size = f"{index}.{dice.choice(containers.split())}", dice.choice(FILE_SIZES)
        options = f"-c:v {encoder} {dice.choice(choices)}"
        path = runner.encode(name, size, frames, options)
        kind = dice.choice(DAMAGE)
        if kind == "grows":
            path.write_bytes(path.read_bytes() + runner.encode(name, "1920x1088", min(frames, 3), options).read_bytes())
        damage(path, kind, dice)
        job.title += f"{name} {size} {options} {kind}; "
        job.arguments.append(name)
        job.is_sound &= kind == ""
    return job


def camera_job(stack: contextlib.ExitStack, dice: random.Random, count: int) -> Job:
    job = Job(f"{count} cameras:", ["--timeout", 60, "--max-frames", 6], is_sound=True, has_cameras=True)
    sizes = [size for size in CAMERA_SIZES if count * pixels_of(size) <= MOST_CAMERA_PIXELS]
    for _ in range(count):
        size, options = dice.choice(sizes), dice.choice(["-preset ultrafast", "-preset superfast -refs 3 -qp 15"])
        job.title += f" {size}"
        job.arguments.append(stack.enter_context(MockCamera(footage(size, options), frames_per_second=5)).address)
    return job


def pixels_of(size: str) -> int:
    width, height = map(int, size.split("x"))
    return width * height


def faults_of(run: Run, budget: float, job: Job, is_named: bool) -> list[str]:
    faults = []
    if run.peak > budget:
        faults.append("the budget was passed")
    if run.status not in ((0, OVER_BUDGET) if job.is_sound else (0, 1, OVER_BUDGET)):
        faults.append(f"status {run.status}")
    is_refused = "does not fit" in run.log or "no room" in run.log
    if is_named and is_refused and (job.is_sound or (run.named and CHANGE not in run.log)):
        faults.append("the named budget did not work")
    return faults


def check(runner: Runner, job: Job, dice: random.Random, least_budget: float) -> bool:
    refused = runner.run(1, *job.arguments)
    faults = ["no budget was named"] if job.is_sound and not refused.named else []
    named = refused.named[0] if refused.named else least_budget
    steps = []
    for budget in (named, round(dice.uniform(least_budget, 1.3 * named), 2)):
        run = runner.run(budget, "--stats", *job.arguments)
        steps.append(f"{budget}M: status {run.status}, peak {run.peak:.1f}")
        found = faults_of(run, budget, job, bool(refused.named) and budget >= named)
        # A small job has room to spare beside the loading of FFmpeg, which would hide a forecast that is too low.
        if job.is_forecast and run.status == 0 and run.stated("streams") > refused.stated("streams"):
            found.append(f"more was counted than the forecast of {refused.stated('streams')}")
        faults += [f"{fault} at {budget}M\n{run.log}" for fault in found]
    print("FAIL" if faults else "ok  ", job.title, "|", "; ".join(steps), *faults, flush=True)
    return not faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int, nargs="?", default=1)
    parser.add_argument("--rounds", type=int, default=2, help="each has a job for every codec, and two of cameras")
    options = parser.parse_args()
    outcomes = []
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(Path(folder))
        # Below this, loading FFmpeg alone passes the budget.
        least_budget = runner.first_named(runner.encode("least.gif", "16x16", 1))
        for turn in range(options.rounds * (len(CODECS) + 2)):
            dice = random.Random(f"{options.seed} {turn}")
            kind = turn % (len(CODECS) + 2) - 2
            with contextlib.ExitStack() as stack:
                count = 16 if turn == 0 else dice.randint(1, 4 if kind == -1 else 16)
                job = camera_job(stack, dice, count) if kind < 0 else file_job(runner, dice, kind)
                if dice.random() < 0.2:
                    job.title += " saved"
                    job.arguments += ["--save", "out"]
                outcomes.append(check(runner, job, dice, least_budget))
    print(f"{sum(outcomes)} of {len(outcomes)} jobs passed with seed {options.seed}")
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
