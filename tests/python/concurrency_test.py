"""Threads, pickles and forks."""

import pickle
import sys
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from python_case import CAR, PLATE_DETECTOR, PythonCase, chart

import thimble


class ConcurrencyTest(PythonCase):
    def test_importing_starts_no_thread_and_loads_no_ffmpeg(self) -> None:
        program = """
            import os, sys, thimble
            print(len(os.listdir("/proc/self/task")), "libav" in open("/proc/self/maps").read(), "ray" in sys.modules)
        """
        self.assertEqual(self.run_python(program, OPENBLAS_NUM_THREADS="2"), "1 False False")

    def test_other_threads_run_meanwhile(self) -> None:
        """With so long an interval, this thread gets the GIL back early only if the detector lets go of it."""
        detector, pixels = thimble.Detector(PLATE_DETECTOR, threads=1), chart()
        detector(pixels)
        has_run = False
        calls = 0

        def detect() -> None:
            nonlocal calls
            while not has_run and calls < 200:
                detector(pixels)
                calls += 1

        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)
        thread = threading.Thread(target=detect)
        thread.start()
        has_run = True
        thread.join()
        self.assertLess(calls, 200)

    def test_threads_may_share_a_detector(self) -> None:
        detector = thimble.Detector(self.model, threads=2)
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(detector, [chart(), chart() * 0] * 100))
        for found, nothing in zip(results[::2], results[1::2], strict=True):
            self.assert_is_the_chart(found)
            self.assertFalse(nothing)

    def test_pickles(self) -> None:
        found = pickle.loads(pickle.dumps(thimble.Detector(self.model)(chart())))
        self.assert_is_the_chart(found)
        error = pickle.loads(pickle.dumps(thimble.BudgetError("too small", 7)))
        self.assertEqual((type(error), str(error), error.needed_bytes), (thimble.BudgetError, "too small", 7))
        self.assertEqual(pickle.loads(pickle.dumps(thimble.PlateReader(pattern="###")))(CAR)[0].text, "")
        self.assertEqual(pickle.loads(pickle.dumps(thimble.Model(self.model))).output_names, ("output0",))

    def test_a_pickle_of_the_first_release_opens(self) -> None:
        state = b"(Vmodel\nV%s\nVbudget\nV4M\nVconfidence\nF0.95\nd" % bytes(self.model)
        detector = pickle.loads(b"\x80\x02cthimble\nDetector\n)\x81" + state + b"b.")
        self.assertEqual(detector(chart()).labels, ("red",))
        self.assertIn(b"cthimble\nDetector\n)\x81", pickle.dumps(detector, 2).replace(b"q\x00", b""))

    def test_it_works_in_other_processes(self) -> None:
        np.save(self.folder / "chart.npy", chart())
        program = """
            import multiprocessing, os, sys, numpy, thimble
            chart = numpy.load("chart.npy")
            detector = thimble.Detector("colours.onnx", threads=3, classes=["red"])
            os.chdir("/")
            if os.fork() == 0:
                print(detector(chart).labels, len(os.listdir("/proc/self/task")))
                sys.exit()
            print(os.wait()[1], detector(chart).labels)
            # Last, because in Python 3.13 a child that is forked after it complains of its tracker on leaving.
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply(detector, [chart]).labels)
        """
        self.assertEqual(self.run_python(program), "('red',) 3\n0 ('red',)\n('red',)")

    def test_python_exits_with_a_daemon_thread_inside(self) -> None:
        program = """
            import threading, time, numpy, thimble
            class SlowToGo:
                def __del__(self, sleep=time.sleep):
                    sleep(0.3)
            def work(detector, pixels, started):
                while True:
                    detector(pixels)
                    started.set()
            started = threading.Event()
            arguments = thimble.Detector("colours.onnx"), numpy.zeros((9, 9), "u1"), started
            threading.Thread(target=work, args=arguments, daemon=True).start()
            print(started.wait())
            numpy.slow_to_go = SlowToGo()
        """
        self.assertEqual(self.run_python(program), "True")


if __name__ == "__main__":
    unittest.main()
