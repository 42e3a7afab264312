"""Drawn scenes, through the decoder, the motion gate and the built-in models, give exactly the right events."""

import csv
import io
import json
import shutil
import sqlite3
import unittest
from typing import Any

from PIL import Image
from site_case import ODD_NAME, ROOT, SiteCase
from yard import LISTED, STRANGER, Lorry, Shot, Vehicle, drive, empty, film, passing

OPENS, REFUSED = ("arrived", LISTED, True), ("arrived", STRANGER, False)


class ScenesTest(SiteCase):
    def events_of(self, *shots: Shot, has_clock: bool = False, camera: Any = None, **settings: Any) -> list[Any]:
        film(self.folder / "scene.mp4", shots, has_clock=has_clock)
        self.configure(cameras={"gate": {"source": "scene.mp4", "plates": {}} | (camera or {})}, **settings)
        ran = self.command()
        self.assertEqual((ran.returncode, ran.stderr), (0, ""))
        return [json.loads(line) for line in ran.stdout.splitlines()]

    def assert_tells(self, events: list[Any], *expected: Any) -> None:
        self.assertEqual([(each["event"], each["text"], each["allowed"]) for each in events], list(expected))

    def test_an_approach_arrives_once_and_soon(self) -> None:
        events = self.events_of(empty(1), drive(LISTED, 3, 0, 1), drive(LISTED, 5, 1, 1))
        self.assert_tells(events, OPENS)
        self.assertLess(events[0]["offset"], 3)
        self.assertEqual(
            (events[0]["name"], events[0]["reason"], events[0]["motion"]), (ODD_NAME, "exact", "approaching")
        )

    def test_a_listed_car_that_drives_away_is_not_allowed(self) -> None:
        self.assert_tells(self.events_of(empty(1), drive(LISTED, 4, 1.6, 0), empty(4)), ("leaving", LISTED, False))

    def test_one_that_is_parked_at_the_start_has_not_arrived(self) -> None:
        self.assert_tells(self.events_of(drive(LISTED, 8, 1, 1)), ("present", LISTED, False))

    def test_one_that_a_lorry_hides_for_30_seconds_does_not_arrive_again(self) -> None:
        def lorry(seconds: float, start: float, end: float) -> Shot:
            return seconds, lambda part: [Vehicle(LISTED, 1), Lorry(start + (end - start) * part)]

        parks = drive(LISTED, 2, 0, 1), drive(LISTED, 3, 1, 1)
        hidden = lorry(2, 1, 0), lorry(30, 0, 0), lorry(3, -0.5, -1.5)
        self.assert_tells(self.events_of(*parks, *hidden, drive(LISTED, 4, 1, 1)), OPENS)

    def test_one_that_backs_off_and_returns_in_6_seconds_arrives_again(self) -> None:
        shots = drive(LISTED, 2, 0, 1), drive(LISTED, 2, 1, 1), drive(LISTED, 3, 1, 0.3), drive(LISTED, 3, 0.3, 1)
        self.assert_tells(self.events_of(*shots), OPENS, ("leaving", LISTED, False), OPENS)

    def test_an_unreadable_one_is_told_of_while_it_waits(self) -> None:
        events = self.events_of(drive("", 2, 0.3, 1), drive("", 8, 1, 1))
        self.assert_tells(events, ("arrived", "", False))
        self.assertEqual((events[0]["motion"], events[0]["reason"]), ("standing", "unread"))
        self.assertLess(events[0]["offset"], 5)

    def test_two_lanes_keep_their_vehicles_apart(self) -> None:
        def both(part: float) -> list[Any]:
            return [Vehicle(STRANGER, part, 0.25, scale=0.7), Vehicle(LISTED, 1.2 - part, 0.75, scale=0.7)]

        zones = {"in": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]], "out": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]}
        events = self.events_of(empty(1), (4, both), camera={"zones": zones})
        told = sorted((each["zone"], each["event"], each["allowed"]) for each in events)
        lanes = [
            ("in", "arrived", False),
            ("in", "entered", False),
            ("out", "entered", False),
            ("out", "leaving", False),
        ]
        self.assertEqual(told, lanes)
        self.assertEqual([each["text"] for each in events if each["event"] == "arrived"], [STRANGER])

    def test_a_clock_in_the_picture_is_no_vehicle(self) -> None:
        self.assert_tells(self.events_of(empty(12), *passing(STRANGER), empty(5), has_clock=True), REFUSED)

    def test_lettering_is_no_second_vehicle(self) -> None:
        shots = drive(LISTED, 3, 0, 1, lettering="TAXI 2424"), drive(LISTED, 3, 1, 1.9, lettering="TAXI 2424")
        self.assert_tells(self.events_of(*shots, empty(4)), OPENS)

    def test_the_record_has_each_event_with_its_pictures_and_exports_text(self) -> None:
        events = self.events_of(*passing(LISTED), *passing(STRANGER), record="events.db")
        self.assert_tells(events, OPENS, REFUSED)
        self.assertEqual(self.stored(), events)
        with sqlite3.connect(self.folder / "events.db") as database:
            pictures = [
                Image.open(io.BytesIO(each))
                for each in database.execute("SELECT scene, detail FROM pictures").fetchone()
            ]
        self.assertEqual(pictures[0].size, (640, 360))
        self.assertGreater(pictures[1].width, 2 * pictures[1].height)
        rows = list(csv.DictReader(io.StringIO(self.command("--export-csv").stdout.removeprefix("\ufeff"))))
        self.assertEqual([(row["text"], row["name"]) for row in rows], [(STRANGER, ""), (LISTED, "'" + ODD_NAME)])

    def test_any_detector_enters_crosses_and_exits(self) -> None:
        detector = {"model": ROOT / "models/plate-detector.onnx"}
        film(self.folder / "scene.mp4", [empty(2), drive(LISTED, 3, 0.3, 1.6), empty(4)])
        layout = {"zones": {"yard": [[0, 0], [1, 0], [1, 1], [0, 1]]}, "lines": {"stop": [[0, 0.7], [1, 0.7]]}}
        self.configure(cameras={"gate": {"source": "scene.mp4", "detect": detector} | layout})
        events = [json.loads(line) for line in self.command().stdout.splitlines()]
        self.assertEqual(
            [(e["event"], e.get("side")) for e in events], [("entered", None), ("crossed", "right"), ("exited", None)]
        )

    def test_check_looks_at_the_models_and_the_list_and_writes_nothing(self) -> None:
        camera = {"source": "rtsp://127.0.0.1:9/none", "plates": {}}
        self.configure(cameras={"gate": camera}, record="events.db")
        self.assertIn("is sound: 1 camera", self.command("--check").stdout)
        self.assertFalse((self.folder / "events.db").exists())
        self.configure(cameras={"gate": camera | {"plates": {"classes": ["unicorn"]}}})
        self.assertRegex(self.command("--check").stderr, 'watch.yaml: line 7: no class is called "unicorn"')
        self.configure(cameras={"gate": camera}, allow_list="watch.yaml")
        ran = self.command("--check")
        self.assertEqual((ran.returncode, ran.stdout), (1, ""))

    def test_the_example_is_sound(self) -> None:
        shutil.copytree(ROOT / "examples/barrier", self.folder, dirs_exist_ok=True)
        text = (
            self.config.read_text()
            .replace("/var/lib/thimble/", "")
            .replace("/run/credentials/thimble-watch.service/secrets_", "")
        )
        self.config.write_text(text)
        for secret in ("camera", "mqtt", "page"):
            (self.folder / secret).write_text("a-long-secret\n")
        ran = self.command("--check")
        self.assertEqual((ran.returncode, ran.stderr), (0, ""))


if __name__ == "__main__":
    unittest.main()
