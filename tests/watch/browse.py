"""Uses the service's page in Chromium. THIMBLE_SCREENSHOT names a PNG file for a picture of it."""

import base64
import os
import unittest
from pathlib import Path

from mock_camera import MockCamera
from page import Browser
from site_case import KEY, ODD_NAME, SiteCase, units_of, wait_until
from yard import LISTED, STRANGER, drive, film, passing


class PageTest(SiteCase):
    def test_it_aims_draws_and_searches(self) -> None:
        shots = [*passing(STRANGER), drive(LISTED, 2, 0, 1), drive(LISTED, 3, 1, 1)]
        frames = units_of(film(self.folder / "scene.h264", shots))
        camera = self.enterContext(MockCamera(frames + frames[-15:] * 200))
        gate = {
            "source": camera.address,
            "plates": {},
            "zones": {"lane": [[0.25, 0.3], [0.75, 0.3], [0.95, 1], [0.05, 1]]},
        }
        self.configure(cameras={"gate": gate}, record="events.db", page={"key": KEY, "port": 0})
        service = self.start()
        service.next_event("arrived", text=LISTED)
        service.get("health")
        browser = self.enterContext(Browser(self.folder / "profile"))
        browser.resize(1200, 560)
        browser.call("Page.navigate", url=service.url)

        def text_of(name: str) -> str:
            return str(browser.value(f"document.getElementById('{name}')?.textContent ?? ''"))

        def unlock(key: str) -> None:
            wait_until(lambda: browser.value("document.getElementById('lock')?.onsubmit != null"))
            browser.value(
                f"document.getElementById('key').value = '{key}'; document.getElementById('lock').requestSubmit()"
            )

        unlock("not-the-key")
        wait_until(lambda: "not the key" in text_of("problems"))
        unlock(KEY)
        wait_until(lambda: f"{LISTED}, standing" in text_of("boxes"))
        wait_until(lambda: ODD_NAME in text_of("events") and "refused" in text_of("events"))
        wait_until(
            lambda: browser.value("[...document.querySelectorAll('main img')].every(each => each.naturalWidth > 0)")
        )
        self.assertTrue(browser.value("document.getElementById('injected') === null"))
        if path := os.environ.get("THIMBLE_SCREENSHOT"):
            Path(path).write_bytes(base64.b64decode(browser.call("Page.captureScreenshot")["data"]))

        browser.set("tool", "lines")
        frame = browser.value("document.getElementById('stage').getBoundingClientRect().toJSON()")
        for across in (0.25, 0.75):
            place = {"x": frame["x"] + across * frame["width"], "y": frame["y"] + frame["height"] / 2}
            for kind in ("mousePressed", "mouseReleased"):
                browser.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)
        self.assertRegex(
            text_of("yaml"), r"^lines:\n  lane: \[\[0\.2[45]\d?, 0\.[45]\d*\], \[0\.7[45]\d?, 0\.[45]\d*\]\]$"
        )

        browser.value(
            "document.querySelector('[name=search]').value = 'kx 73'; document.getElementById('filter').oninput()"
        )
        wait_until(lambda: STRANGER in text_of("events") and LISTED not in text_of("events"))
        wait_until(
            lambda: browser.value(
                "document.querySelector('#events button')?.click() ?? document.getElementById('scene').open"
            )
        )
        browser.resize(380, 800)
        self.assertTrue(browser.value("document.documentElement.scrollWidth <= innerWidth"))
        service.process.terminate()
        wait_until(lambda: "does not answer" in text_of("problems"))
        self.assertEqual(browser.errors, [])


if __name__ == "__main__":
    unittest.main()
