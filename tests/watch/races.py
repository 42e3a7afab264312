"""Keeps every thread of the service at work, with a model that is small enough for a build with ThreadSanitizer."""

import contextlib
import signal
import unittest

from colorimeter import detect_command
from mock_camera import MockCamera, footage
from site_case import KEY, SiteCase, free_port, lines_of, wait_until


class RacesTest(SiteCase):
    def test_cameras_outputs_the_page_and_reloads_at_once(self) -> None:
        detect = {"model": detect_command(self.folder)[3], "head": "yolov5"}
        small, large = (self.enterContext(MockCamera(footage("160x120"))) for _ in range(2))
        until_outage = self.enterContext(contextlib.ExitStack())
        yard = until_outage.enter_context(MockCamera(footage("160x120")))
        mqtt_port, hook_port = free_port(), free_port()
        broker = self.broker(mqtt_port)
        self.receiver(hook_port)
        self.configure(
            threads=2,
            cameras={
                "gate": {"source": small.address, "read_source": large.address, "detect": detect},
                "yard": {"source": yard.address, "detect": detect, "timeout": 2},
            },
            outputs={
                "home": {"mqtt": f"mqtt://127.0.0.1:{mqtt_port}"},
                "hook": {"webhook": f"http://127.0.0.1:{hook_port}/"},
                "relay": {"command": ["true"]},
            },
            rules=[{"when": {"event": "present"}, "to": "relay"}],
            record="events.db",
            page={"key": KEY, "port": 0},
        )
        service = self.start()

        def browse_until_told(event: str) -> None:
            def is_told() -> bool:
                for path in ("status", "view.jpg?camera=gate", "events", "events.csv", "metrics"):
                    self.assertIn(service.get(path)[0], (200, 204))
                service.process.send_signal(signal.SIGHUP)
                return event in [each["event"] for each in lines_of(self.folder / "hooks.jsonl")]

            wait_until(is_told)

        browse_until_told("present")
        broker.process.kill()
        until_outage.close()
        browse_until_told("camera_lost")
        self.assertEqual(service.end(signal.SIGTERM), 0, service.log)
        self.assertLessEqual({"present", "camera_lost"}, {each["event"] for each in self.stored()})


if __name__ == "__main__":
    unittest.main()
