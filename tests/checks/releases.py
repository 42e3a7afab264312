"""Runs what was written against each release on today's build: its own tests, and its C++ programs."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from product import ROOT, THIMBLE, Tally

BUILD = THIMBLE.parent
SUITES = ("python/*_test.py", "cli/whole/*_test.py", "server/*_test.py", "video/files_test.py", "elf/*_test.py")
PINNED_LISTS = ("cli/whole/interface.txt", "python/interface.txt", "packaging/symbols/*.txt")

ADDED = "demands that nothing is added; the lists are compared apart"
ACCEPTED = "demands that something is refused which now works"
# For each release, those of its tests that ask for more than was promised, and what the failure must say.
OUTGROWN = {
    "42b6df2": {
        "test_the_interface_is_the_one_promised": (ADDED, "additional elements"),
        "test_flags": (ADDED, "add to interface.txt"),
        "test_json_keys": (ADDED, "add to interface.txt"),
        "test_the_keys_stay": (ADDED, "budget_bytes gpu"),
        "test_bad_input_is_named_and_leaves_it_usable": (ACCEPTED, "Error not raised|not a picture, but text"),
        "test_a_detector_takes_ffmpegs_pictures_and_no_video": (ACCEPTED, "Error not raised"),
        "test_a_small_budget_keeps_ffmpeg_out_and_the_pictures_in": (ACCEPTED, "0 != 3"),
        "test_names_in_a_model": ("expects a layer that is now fused away", "'<marquee>' not found"),
        "test_a_refusal_names_a_budget_that_works_and_is_kept": ("expects whole mebibytes in a message", "IndexError"),
        "test_the_smallest_budget_holds_and_limits_the_peers": ("jumps the queue of waiting peers", "gets_in"),
    },
}


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def check_lists(tally, tree):
    for path in (path for pattern in PINNED_LISTS for path in sorted((tree / "tests").glob(pattern))):
        name = path.relative_to(tree)
        lost = set(path.read_text().splitlines()) - set((ROOT / name).read_text().splitlines())
        tally.check(not lost, str(name), f"{len(lost)} entries are gone {' '.join(sorted(lost))}")


def class_sizes(tree, folder):
    """The size and alignment of every class that the stable headers define."""
    source = "".join(f'#include "{header}"\n' for header in sorted((tree / "include/thimble").glob("*.h")))
    dump = folder / "classes.txt"
    command = "g++", "-std=c++20", "-fsyntax-only", f"-fdump-lang-class={dump}", f"-I{tree}/include", "-xc++", "-"
    output_of(*command, input=source.encode())
    return dict(re.findall(r"^Class (thimble::\S+)\n +(size=\d+ align=\d+)", dump.read_text(), re.MULTILINE))


def check_programs(tally, tree, folder):
    old, new = class_sizes(tree, folder), class_sizes(ROOT, folder)
    changed = [name for name in old if new.get(name) != old[name]]
    tally.check(bool(old) and not changed, "sizes of classes", f"{len(changed)} of {len(old)} differ {changed}")

    model, car = tree / "models/plate-detector.onnx", tree / "examples/car.jpg"
    programs = {
        "tests/packaging/consumer/consumer.cpp": ([car], "C2874HY"),
        "examples/detect.cpp": ([model, car], r"plate 0\.\d\d at \(4\d\d, 4\d\d\)"),
        "examples/convolution.cpp": ([], r"\S"),
    }
    libraries = f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lthimble_memory", "-lthimble"
    for source, (arguments, expected) in programs.items():
        # The release's headers stand for a program that is already compiled, and today's for one that is built anew.
        for age, headers in ("its own", tree), ("today's", ROOT):
            output_of("g++", "-std=c++20", f"-I{headers}/include", tree / source, *libraries, "-o", folder / "program")
            text = output_of(folder / "program", *arguments, text=True)
            tally.check(bool(re.search(expected, text)), source, f"with {age} headers")


def check_suites(tally, tree, outgrown):
    environment = os.environ | {
        "THIMBLE_PROGRAM": str(THIMBLE),
        "THIMBLE_COW": str(BUILD / "libexec/thimble/thimble-cow"),
        "FAULTY_DISK": str(BUILD / "tests/cli/whole/libfaulty_disk.so"),
        "THIMBLE_ALLOCATOR": str(BUILD / "tests/python/libpython_test_allocator.so"),
        "PYTHONPATH": f"{BUILD}/python:{tree}/tests/video",
        "OPENBLAS_NUM_THREADS": "1",
    }
    for suite in (path for pattern in SUITES for path in sorted((tree / "tests").glob(pattern))):
        log = subprocess.run(
            [sys.executable, "-B", suite], env=environment, capture_output=True, text=True, check=False
        )
        count = re.search(r"^Ran (\d+) tests", log.stderr, re.MULTILINE)
        faults, excused = [], set()
        for failure in log.stderr.split("=" * 70 + "\n")[1:]:
            name = failure.split()[1]
            if name in outgrown and re.search(outgrown[name][1], failure):
                excused.add(name)
            else:
                faults.append(failure)
        finding = f"{count[1]} tests, {len(excused)} outgrown" if count else log.stderr
        tally.check(bool(count) and not faults, str(suite.relative_to(tree)), finding)
        for name in sorted(excused):
            print(f"        {name} {outgrown[name][0]}")
        print(*faults, sep="", end="")


def main():
    # A shell's background job ignores Ctrl-C, and the releases' tests of it would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tally = Tally()
    for commit, outgrown in OUTGROWN.items():
        with tempfile.TemporaryDirectory() as name:
            tree = Path(name) / commit
            tree.mkdir()
            output_of("tar", "-x", "-C", tree, input=output_of("git", "archive", commit, cwd=ROOT))
            check_lists(tally, tree)
            check_programs(tally, tree, Path(name))
            check_suites(tally, tree, outgrown)
    return tally.close()


if __name__ == "__main__":
    sys.exit(main())
