import ctypes
import os
import shutil
import subprocess
import sys
import threading
import unittest
from ctypes.util import find_library
from importlib import import_module

import numpy as np
from python_case import BARRIER, HAS_VIDEO, PythonCase

import thimble

MB = 10**6
# What the interpreter may allocate around a statement.
SLACK = 50_000
ALLOCATOR = os.environ.get("THIMBLE_ALLOCATOR", "")


class MeasureMemoryTest(PythonCase):
    def assert_about(self, measured: int, expected: int) -> None:
        self.assertGreaterEqual(measured, expected)
        self.assertLess(measured, expected + SLACK)

    def test_numpy_is_seen_without_a_preload(self) -> None:
        self.assertNotIn("LD_PRELOAD", os.environ)
        with thimble.measure_memory() as usage:
            ones = np.ones(10**7)
            self.assert_about(usage.live_bytes, 80 * MB)
            del ones
        np.ones(10**7 * 2)
        self.assert_about(usage.peak_bytes, 80 * MB)
        self.assert_about(usage.freed_bytes, 80 * MB)
        self.assert_about(usage.live_bytes, 0)
        self.assertGreater(usage.peak_rss_bytes, 80 * MB)
        self.assertEqual(usage.not_seen, ())
        self.assertIn("peak 80,0", repr(usage))

    def test_older_blocks_lower_nothing_even_when_nested(self) -> None:
        oldest = bytearray(8 * MB)
        with thimble.measure_memory() as outer:
            older = bytearray(4 * MB)
            with thimble.measure_memory() as inner:
                del oldest, older
                kept = bytearray(MB)
        self.assert_about(inner.peak_bytes, len(kept))
        self.assert_about(inner.live_bytes, MB)
        self.assert_about(outer.peak_bytes, 4 * MB)
        self.assert_about(outer.live_bytes, MB)
        with thimble.measure_memory() as later:
            del kept
        self.assert_about(later.freed_bytes, 0)

    def test_an_exception_ends_it(self) -> None:
        with self.assertRaises(KeyError), thimble.measure_memory() as usage:
            raise KeyError
        bytearray(MB)
        self.assert_about(usage.peak_bytes, 0)

    def test_a_library_that_is_loaded_inside_is_seen_with_any_allocator(self) -> None:
        opener = getattr(import_module("_ctypes"), "__file__", None)
        if opener and b"(RPATH)" in subprocess.check_output(["readelf", "--dynamic", opener]):
            self.skipTest("this Python's ctypes has a DT_RPATH, as conda's does, so what it opens is hooked later")
        program = f"""
            import ctypes, thimble
            with thimble.measure_memory() as outer:
                allocate = ctypes.CDLL({ALLOCATOR!r}).allocate_in_every_way
                allocate(1 << 22)
            with thimble.measure_memory() as usage:
                allocate(1 << 22)
            print(outer.allocated_bytes >> 22, usage.allocated_bytes >> 22, usage.freed_bytes >> 22)
            print(usage.peak_bytes >> 22, usage.peak_mapped_bytes >> 20, *outer.not_seen, *usage.not_seen)
        """
        expected = f"7 7 7\n1 1 The first calls from {ALLOCATOR}, which was hooked late."
        self.assertEqual(self.run_python(program), expected)
        for name in ("jemalloc", "mimalloc"):
            with self.subTest(name):
                library = find_library(name) or self.skipTest(f"needs {name}")
                self.assertEqual(self.run_python(program, LD_PRELOAD=library), expected)

    def test_a_module_that_is_imported_inside_is_seen(self) -> None:
        program = """
            import thimble
            with thimble.measure_memory() as usage:
                from PIL import Image
                picture = Image.new("L", (5000, 5000))
            print(usage.peak_bytes > 25_000_000)
        """
        self.assertEqual(self.run_python(program), "True")

    @unittest.skipUnless(HAS_VIDEO, "the build has no video plug-in")
    def test_ffmpeg_is_seen_from_its_first_video(self) -> None:
        program = f"""
            from thimble import Video, measure_memory
            for _ in range(2):
                with measure_memory() as usage:
                    Video({str(BARRIER)!r})
                print(usage.peak_bytes)
        """
        first, second = map(int, self.run_python(program).split())
        self.assertGreater(second, MB)
        self.assertGreater(first, second - SLACK)

    def test_a_bare_name_is_still_looked_for_on_its_callers_path(self) -> None:
        opener = ctypes.CDLL(shutil.copy(ALLOCATOR, f"{self.folder}/opener.so"))
        shutil.copy(ALLOCATOR, self.folder / "beside.so")
        with thimble.measure_memory():
            self.assertTrue(opener.opens(b"beside.so"))

    def test_the_process_is_left_as_it_was(self) -> None:
        def private_pages_of_allocator() -> list[tuple[str, bytes]]:
            with open("/proc/self/maps") as maps:
                rows = [line.split() for line in maps if line.strip().endswith(ALLOCATOR)]
            ranges = [[int(end, 16) for end in row[0].split("-")] for row in rows]
            return [
                (row[1], ctypes.string_at(a, b - a)) for row, (a, b) in zip(rows, ranges, strict=True) if "r" in row[1]
            ]

        ctypes.CDLL(ALLOCATOR)
        before = private_pages_of_allocator()
        with thimble.measure_memory():
            self.assertNotEqual(private_pages_of_allocator(), before)
        self.assertEqual(private_pages_of_allocator(), before)

    def test_threads_may_allocate_as_it_begins_and_ends(self) -> None:
        allocate = ctypes.CDLL(ALLOCATOR).allocate_in_every_way
        is_done = threading.Event()

        def work() -> None:
            while not is_done.is_set():
                allocate(64)

        threads = [threading.Thread(target=work) for _ in range(3)]
        for thread in threads:
            thread.start()
        try:
            for _ in range(50):
                with thimble.measure_memory() as usage:
                    other = threading.Thread(target=allocate, args=[MB])
                    other.start()
                    other.join()
                self.assert_about(usage.peak_bytes, MB)
        finally:
            is_done.set()
            for thread in threads:
                thread.join()

    def test_a_new_thread_in_the_systems_python_which_is_not_position_independent(self) -> None:
        python = shutil.which(f"python3.{sys.version_info.minor}", path="/usr/bin") or self.skipTest("there is none")
        program = """
            import threading, thimble
            with thimble.measure_memory() as usage:
                thread = threading.Thread(target=bytearray, args=[3 << 20])
                thread.start()
                thread.join()
            print(usage.peak_bytes >> 20)
        """
        self.assertEqual(self.run_python(program, python), "3")

    def test_a_child_measures_for_itself(self) -> None:
        program = """
            import os, sys, thimble
            with thimble.measure_memory() as parent:
                if os.fork() == 0:
                    with thimble.measure_memory() as child:
                        bytearray(3 << 20)
                    print(child.peak_bytes >> 20)
                    sys.exit()
                status = os.wait()[1]
                bytearray(1 << 20)
            print(status, parent.peak_bytes >> 20)
        """
        self.assertEqual(self.run_python(program), "3\n0 1")


if __name__ == "__main__":
    unittest.main()
