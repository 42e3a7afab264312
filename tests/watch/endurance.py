"""Memory with everything on: one 1080p camera under 56M with the lean FFmpeg, and four cameras for half an hour.

usage: endurance.py [SoakTest.test_NAME]; THIMBLE_SOAK_SECONDS shortens the second.
"""

import os
import signal
import statistics
import time
import unittest
from pathlib import Path
from typing import Any

from mock_camera import MockCamera
from site_case import KEY, Service, SiteCase, free_port, units_of
from yard import LISTED, STRANGER, empty, film, passing

SOAK_SECONDS = float(os.environ.get("THIMBLE_SOAK_SECONDS", "1800"))
MOST_GROWTH_MIB = 0.5


def mebibytes(service: Service, key: str) -> float:
    return int(Path(f"/proc/{service.process.pid}/status").read_text().split(f"{key}:")[1].split()[0]) / 1024


class SoakTest(SiteCase):
    def start_with_all(self, cameras: list[MockCamera], **more: Any) -> Service:
        self.port = free_port()
        self.mosquitto = self.broker(self.port)
        self.configure(
            cameras={f"gate{index}": {"source": each.address, "plates": {}} for index, each in enumerate(cameras)},
            outputs={"home": {"mqtt": f"mqtt://127.0.0.1:{self.port}"}, "relay": {"command": ["true"]}},
            rules=[{"when": {"allowed": True}, "to": "relay"}],
            record={"file": "events.db", "max_size": "4M"},
            page={"key": KEY, "port": 0},
            **more,
        )
        return self.start()

    def browse(self, service: Service) -> None:
        for path in ("status", "view.jpg?camera=gate0", "events", "events.csv", "metrics", "scene.jpg?number=1"):
            self.assertIn(service.get(path)[0], (200, 204))

    def test_budget(self) -> None:
        scene = film(self.folder / "scene.h264", [*passing(LISTED), *passing(STRANGER)], (1920, 1080))
        service = self.start_with_all([self.enterContext(MockCamera(units_of(scene)))], budget="56M", threads=2)
        while service.metric('events_total{camera="gate0",event="arrived"') < 8:
            self.browse(service)
            time.sleep(0.2)
        self.assertEqual(service.get("health")[0], 200)
        print(f"one 1080p camera under 56M peaks at {mebibytes(service, 'VmHWM'):.1f} MiB")
        self.assertLessEqual(mebibytes(service, "VmHWM"), 56)
        self.assertEqual(service.end(signal.SIGTERM), 0)
        self.assertNotIn("warning", service.log)

    def test_soak(self) -> None:
        frames = units_of(
            film(self.folder / "scene.h264", [*passing(LISTED), empty(12), *passing(STRANGER), empty(13)])
        )
        turns = [frames[70 * index :] + frames[: 70 * index] for index in range(4)]
        service = self.start_with_all([self.enterContext(MockCamera(each)) for each in turns], budget="96M")
        samples, began = [], time.monotonic()
        while time.monotonic() - began < SOAK_SECONDS:
            self.browse(service)
            samples.append((mebibytes(service, "RssAnon"), mebibytes(service, "VmRSS")))
            time.sleep(4)
            if len(samples) % 15 == 0:
                self.mosquitto.process.kill()
                self.mosquitto.process.wait()
                self.mosquitto = self.broker(self.port)
                service.process.send_signal(signal.SIGHUP)
        tenth = len(samples) // 10
        early, late = (
            [statistics.median(column) for column in zip(*part, strict=True)]
            for part in (samples[tenth : 2 * tenth], samples[-tenth:])
        )
        descriptors = len(list(Path(f"/proc/{service.process.pid}/fd").iterdir()))
        print(f"{service.metric('events_total'):.0f} events in {SOAK_SECONDS:.0f} s; {descriptors} descriptors;")
        print(f"RSS from {early[1]:.2f} to {late[1]:.2f} MiB, of which anonymous {early[0]:.2f} to {late[0]:.2f}")
        self.assertGreater(service.metric("events_total"), SOAK_SECONDS / 5)
        # The kernel may take back pages of files, which would hide growth in the whole.
        self.assertLess(max(late[0] - early[0], late[1] - early[1]), MOST_GROWTH_MIB)
        self.assertLessEqual((self.folder / "events.db").stat().st_size, 4.25 * 2**20)


if __name__ == "__main__":
    unittest.main()
