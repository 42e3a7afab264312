"""Drops pictures on the server's page in Chromium, and checks what it then shows: page.py [SCREENSHOT.png]"""

import base64
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from running import CAR, MODEL, Server, encoded, printed, wait_until
from typing_extensions import Self

SKIPPED = 77
ODD_TEXT = '<img id=injected src=x>&amp;"é'
# Where the first box is drawn, in pixels of the picture.
DRAWN_BOX = """(() => {
  const image = document.getElementById("picture"), frame = image.getBoundingClientRect();
  const box = document.querySelector(".box").getBoundingClientRect(), scale = image.naturalWidth / frame.width;
  const edges = [box.left - frame.left, box.top - frame.top, box.right - frame.left, box.bottom - frame.top];
  return edges.map(x => x * scale);
})()"""


class Browser:
    """Chromium, driven by its DevTools protocol over a pair of pipes."""

    def __init__(self, profile: Path) -> None:
        # It wants the pipes as descriptors 3 and 4. Its sandbox does not start as root, which is how containers run.
        flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --remote-debugging-pipe"
        script = (
            f'exec chromium {flags} --no-proxy-server --user-data-dir="$0" about:blank 3<&0 4>&1 <&- &>{os.devnull}'
        )
        self.process = subprocess.Popen(["bash", "-c", script, profile], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.errors: list[Any] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = {"sessionId": self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]}
        self.call("Runtime.enable")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # It ends, with its helper processes, when the pipe closes.
        self.process.communicate()

    def call(self, method: str, **parameters: object) -> Any:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(json.dumps({"id": 1, "method": method, "params": parameters} | self.session).encode())
        self.process.stdin.write(b"\0")
        self.process.stdin.flush()
        while True:
            text = bytearray()
            while (byte := self.process.stdout.read(1)) != b"\0":
                assert byte, "Chromium has ended"
                text += byte
            message = json.loads(text)
            if message.get("method") == "Runtime.exceptionThrown":
                self.errors.append(message)
            if "id" in message:
                assert "result" in message, message
                return message["result"]

    def value(self, expression: str) -> Any:
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"].get("value")

    def resize(self, width: int, height: int) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def drop(self, path: Path) -> None:
        data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        for kind in "dragEnter", "dragOver", "drop":
            self.call("Input.dispatchDragEvent", type=kind, x=200, y=150, data=data)

    def set(self, control: str, value: str) -> None:
        element = f"document.getElementById('{control}')"
        self.value(f"{element}.value = '{value}'; {element}.dispatchEvent(new Event('change', {{bubbles: true}}))")

    def expect_status(self, text: str) -> None:
        wait_until(lambda: text in self.value("document.getElementById('status').textContent"))
        print("ok    the page says:", text)

    def expect_box(self, picture: Path) -> None:
        wanted = printed(picture.read_bytes(), "detect", "-m", MODEL, "--imgsz", 640)[0]["box"]
        wait_until(lambda: self.value("document.getElementById('picture').complete && !result.hidden"))
        drawn = self.value(DRAWN_BOX)
        assert np.allclose(drawn, wanted, 0, 1.5), (drawn, wanted)
        print("ok    its box is where `detect` finds it:", wanted)


def visit(browser: Browser, server: Server, folder: Path) -> None:
    browser.resize(1200, 800)
    browser.call("Page.navigate", url=server.url)
    wait_until(lambda: browser.value("document.getElementById('route')?.length") == 2)
    assert not browser.value("document.getElementById('lock').hidden")
    browser.drop(CAR)
    browser.expect_status("needs an API key")
    browser.set("key", "secret")
    browser.expect_status("car.jpg: found 1 object")
    browser.expect_box(CAR)
    assert browser.value("document.querySelector('td').textContent") == ODD_TEXT

    exif = Image.Exif()
    exif[0x0112] = 6
    turned = folder / f"{ODD_TEXT}.jpg"
    turned.write_bytes(encoded(Image.open(CAR).rotate(90, expand=True), exif=exif, quality=95))
    browser.resize(380, 800)
    browser.drop(turned)
    browser.expect_status(f"{turned.name}: found 1 object")
    browser.expect_box(turned)
    assert browser.value("document.getElementById('injected') === null")
    assert browser.value("document.documentElement.scrollWidth <= innerWidth")
    browser.set("confidence", "0.95")
    browser.expect_status("found 0 objects")
    browser.drop(folder / "labels.txt")
    browser.expect_status("labels.txt: this is not a picture")

    browser.resize(1200, 800)
    browser.set("confidence", "0.25")
    browser.set("route", "v1/vision/alpr")
    chooser = browser.call("Runtime.evaluate", expression="document.getElementById('file')")["result"]["objectId"]
    browser.call("DOM.setFileInputFiles", objectId=chooser, files=[str(CAR)])
    browser.expect_status("car.jpg: found 1 plate")
    assert browser.value("document.querySelector('td').textContent") == "Plate: C2874HY"
    assert not browser.errors, browser.errors
    if len(sys.argv) > 1:
        Path(sys.argv[1]).write_bytes(base64.b64decode(browser.call("Page.captureScreenshot")["data"]))


def main() -> int:
    if shutil.which("chromium") is None:
        print("skipped: needs chromium", file=sys.stderr)
        return SKIPPED
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "labels.txt").write_text(ODD_TEXT)
        options = "--api-key", "secret", "--labels", folder / "labels.txt"
        with Server(*options) as server, Browser(folder / "profile") as browser:
            visit(browser, server, folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
