"""The service against real Mosquitto, RTSP and HTTP servers, through their outages, a kill and a full disk.

THIMBLE_SMALL_DISK names an empty folder on a file system of a few MiB, to fill in place of a limit on file sizes.
"""

import contextlib
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from typing import Any, ClassVar
from unittest import mock

from live import Server, Watcher
from mock_camera import MockCamera
from site_case import KEY, Service, SiteCase, free_port, lines_of, seconds_of, units_of, wait_until
from yard import LISTED, SIZE, STRANGER, film, passing

FRESH_SECONDS = 2
# For a process to start, or a message to be read, on a busy machine.
SLACK_SECONDS = 1.5
RELAY = """import json, sys, time
print(json.dumps(json.load(sys.stdin) | {"got_at": time.time()}), file=open(sys.argv[1], "a"))"""
TRAFFIC = [*passing(LISTED), *passing(STRANGER)]


class ServiceTest(SiteCase):
    films: ClassVar[Path]

    @classmethod
    def setUpClass(cls) -> None:
        cls.films = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        for name in ("traffic.yuv", "traffic.h264"):
            film(cls.films / name, TRAFFIC)

    def camera(self) -> MockCamera:
        return self.enterContext(MockCamera(units_of(self.films / "traffic.h264")))

    def real_camera(self, port: int = 0) -> Server:
        return self.enterContext(Server("--port", port, "--size", *SIZE, "--footage", self.films / "traffic.yuv"))

    def settings(self, source: str, **more: Any) -> dict[str, Any]:
        return {
            "cameras": {"gate": {"source": source, "plates": {}, "timeout": 2}},
            "page": {"key": KEY, "port": 0},
        } | more

    def messages_until(self, subscriber: Watcher, suits: Any) -> list[Any]:
        messages: list[Any] = []

        def keep(message: Any) -> bool:
            messages.append(message)
            return bool(suits(message))

        subscriber.next_line(keep)
        return messages

    def test_no_outage_loses_or_doubles_an_event_or_opens_late(self) -> None:
        mqtt_port, hook_port = free_port(), free_port()
        camera, broker, receiver = self.real_camera(), self.broker(mqtt_port), self.receiver(hook_port)
        outputs = {
            "relay": {
                "command": [sys.executable, "-S", "-c", RELAY, self.folder / "relay.jsonl"],
                "fresh": FRESH_SECONDS,
            },
            "hook": {"webhook": f"http://127.0.0.1:{hook_port}/", "headers": {"X-Token": "t"}, "fresh": FRESH_SECONDS},
            "home": {"mqtt": f"mqtt://127.0.0.1:{mqtt_port}", "fresh": FRESH_SECONDS},
        }
        rules = [{"when": {"allowed": True}, "to": ["relay", "hook"]}]
        self.configure(**self.settings(camera.address, outputs=outputs, rules=rules, record="events.db"))
        service = self.start()
        wait_until(lambda: lines_of(self.folder / "hooks.jsonl"))
        self.assertEqual(service.get("health", key=""), (200, b"ok\n"))

        # The relay goes on without the others.
        broker.process.kill()
        receiver.process.kill()
        missed = service.next_event("arrived", time.time(), allowed=True)
        wait_until(lambda: missed["id"] in [each["id"] for each in lines_of(self.folder / "relay.jsonl")])
        self.assertEqual(service.get("health")[0], 503)
        camera.process.kill()
        service.next_event("camera_lost")
        time.sleep(max(0, seconds_of(missed) + FRESH_SECONDS + SLACK_SECONDS - time.time()))

        # The service is held until the subscriber is there to see all that comes after the outage.
        service.process.send_signal(signal.SIGSTOP)
        self.broker(mqtt_port)
        self.receiver(hook_port)
        subscriber = self.subscriber(mqtt_port)
        publish = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(mqtt_port), "-t", "ready", "-m", "{}", "-r"]
        subprocess.run(publish, check=True)
        subscriber.next_line()
        service.process.send_signal(signal.SIGCONT)
        self.real_camera(camera.port)
        restored = service.next_event("camera_restored")
        fresh = service.next_event("arrived", seconds_of(restored), allowed=True)
        messages = self.messages_until(subscriber, lambda message: fresh["id"] in message["payload"])
        published = [
            json.loads(m["payload"]) | {"got_at": m["read_at"]} for m in messages if m["topic"] == "thimble/gate/event"
        ]
        self.assertEqual([(e["allowed"], e["stale"]) for e in published if e["id"] == missed["id"]], [(False, True)])
        wait_until(lambda: fresh["id"] in [each["id"] for each in lines_of(self.folder / "hooks.jsonl")])

        wait_until(lambda: fresh["id"] in [each["id"] for each in self.stored()])
        before = self.stored()
        service.end(signal.SIGKILL)
        subscriber.next_line(lambda message: (message["topic"], message["payload"]) == ("thimble/status", "offline"))
        service = self.start()
        last = service.next_event("arrived")
        self.assertEqual(service.end(signal.SIGTERM), 0)
        after = self.stored()
        self.assertEqual(after[: len(before)], before)
        ids = [each["id"] for each in after]
        self.assertEqual(len(set(ids)), len(ids))
        self.assertLessEqual({missed["id"], restored["id"], last["id"]}, set(ids))

        hooks, pulses = lines_of(self.folder / "hooks.jsonl"), lines_of(self.folder / "relay.jsonl")
        self.assertNotIn(missed["id"], [each["id"] for each in hooks])
        self.assertEqual({each["token"] for each in hooks}, {"t"})
        for openings in (hooks, pulses, [each for each in published if each.get("allowed")]):
            self.assertEqual({each["text"] for each in openings}, {LISTED})
            self.assertEqual(len({each["id"] for each in openings}), len(openings))
            self.assertLess(max(each["got_at"] - seconds_of(each) for each in openings), FRESH_SECONDS + SLACK_SECONDS)

    def test_a_full_disk_delays_the_record_and_nothing_else(self) -> None:
        disk = Path(os.environ.get("THIMBLE_SMALL_DISK", self.folder))
        record = disk / "events.db"
        self.configure(**self.settings(self.camera().address, record=record))
        service = self.start()
        events = [service.next_event("arrived")]
        wait_until(lambda: self.stored(record))
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        if disk == self.folder:
            resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (record.stat().st_size, limits[1]))
        else:
            with contextlib.suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
                while filler.write(bytes(4096)):
                    pass
        events += [service.next_event("arrived") for _ in range(2)]
        service.wait_until(lambda: "warning: the record: " in service.log)
        self.assertEqual(service.get("health")[0], 503)
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, limits)
        (disk / "filler").unlink(missing_ok=True)
        service.wait_until(lambda: "the record: works again" in service.log)
        self.assertEqual(service.end(signal.SIGTERM), 0)
        self.assertEqual(
            [e["id"] for e in self.stored(record) if e["event"] == "arrived"][:3], [e["id"] for e in events]
        )

    def test_mqtt_has_tls_a_password_availability_and_discovery(self) -> None:
        port, key, certificate, passwords = (
            free_port(),
            *(self.folder / name for name in ("key.pem", "ca.pem", "users")),
        )
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=broker"
        request += " -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(
            ["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
        )
        subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "jo", "s3cret"], check=True)
        (self.folder / "password").write_text("s3cret\n")
        self.broker(port, f"keyfile {key}\ncertfile {certificate}\npassword_file {passwords}")
        right = {"mqtt": f"mqtts://127.0.0.1:{port}", "user": "jo", "password": {"file": "password"}}
        outputs = {
            "home": right | {"ca_file": "ca.pem"},
            "untrusting": right | {"topic": "untrusting"},
            "wrong": right | {"ca_file": "ca.pem", "password": "guess", "topic": "wrong"},
        }
        self.configure(**self.settings(self.camera().address, outputs=outputs))
        subscriber = self.subscriber(port, "--cafile", certificate, "-u", "jo", "-P", "s3cret")
        service = self.start()
        messages = self.messages_until(subscriber, lambda message: '"allowed":true' in message["payload"])
        payloads = {message["topic"]: message["payload"] for message in messages}
        self.assertEqual((payloads["thimble/status"], payloads["thimble/gate/status"]), ("online", "online"))
        self.assertEqual({topic.split("/")[0] for topic in payloads}, {"thimble", "homeassistant"})
        entity = json.loads(payloads["homeassistant/event/thimble_gate/event/config"])
        self.assertEqual(
            (entity["state_topic"], entity["availability_topic"]), ("thimble/gate/event", "thimble/status")
        )
        self.assertIn("arrived", entity["event_types"])
        self.assertRegex(service.log, "wrong: .*not authorised")
        self.assertIn("warning: untrusting: ", service.log)
        self.assertNotIn("s3cret", service.log)

    def reload(self, service: Service, message: str) -> None:
        count = service.log.count(message)
        service.process.send_signal(signal.SIGHUP)
        service.wait_until(lambda: service.log.count(message) > count)

    def test_it_follows_its_files_and_a_bad_one_changes_nothing(self) -> None:
        camera = self.camera()
        settings = self.settings(camera.address)
        self.configure(**settings)
        systemd = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        systemd.bind(str(self.folder / "notify"))
        systemd.settimeout(60)
        with mock.patch.dict(os.environ, NOTIFY_SOCKET=str(self.folder / "notify")):
            service = self.start()
        self.assertEqual([systemd.recv(99), systemd.recv(99)], [b"READY=1", b"WATCHDOG=1"])

        (self.folder / "allowed.csv").write_text(f"plate;until\n{STRANGER};2999-01-01\n")
        service.wait_until(lambda: "now lists 1 plate" in service.log)
        (self.folder / "allowed.csv").write_text("plate;until\nAB1;soon\n")
        service.wait_until(lambda: "the list stays as it was" in service.log)
        service.next_event("arrived", time.time(), text=STRANGER, allowed=True)
        (self.folder / "allowed.csv").write_text(f"{STRANGER}\n")

        connections = camera.connections
        self.configure(**settings, budgte="56M")
        self.reload(service, "did you mean budget?; the old settings go on")
        settings["cameras"]["gate"]["zones"] = {"lane": [[0, 0], [1, 0], [1, 1], [0, 1]]}
        self.configure(**settings)
        self.reload(service, "is reloaded")
        service.next_event("arrived", zone="lane")
        self.assertEqual(camera.connections, connections)

        self.configure(**settings, budget="5M")
        self.reload(service, "going back to the old settings")
        service.next_event("arrived", time.time(), zone="lane")
        self.configure(**settings, record="events.db")
        self.reload(service, "is reloaded")
        service.next_event("arrived", time.time())
        self.assertEqual(service.end(signal.SIGINT), 0)
        self.assertTrue(self.stored())

    def test_the_page_needs_its_key_and_the_named_budget_holds(self) -> None:
        settings = self.settings(self.camera().address, record="events.db")
        self.configure(**settings, budget="5M")
        refusal = self.command()
        self.assertEqual(refusal.returncode, 3)
        budget = refusal.stderr.rsplit("the smallest budget that works is ", 1)[1].split()[0]
        self.configure(**settings, budget=budget)
        service = self.start()
        for path in ("status", "metrics", "events", "events.csv", "view.jpg?camera=gate", "scene.jpg?number=1"):
            self.assertEqual([service.get(path, key)[0] for key in ("", KEY[:-1], KEY + "x")], [401] * 3, path)
        wait_until(lambda: service.get("view.jpg?camera=gate")[1].startswith(b"\xff\xd8"))
        event = wait_until(lambda: json.loads(service.get(f"events?search={LISTED[1:5]}")[1]))[0]
        self.assertTrue(service.get(f"detail.jpg?number={event['number']}")[1].startswith(b"\xff\xd8"))
        self.assertIn(LISTED.encode(), service.get("events.csv?event=arrived")[1])
        self.assertEqual(
            [service.get(path)[0] for path in ("events?before=x", "view.jpg?camera=x", "../x")], [400, 404, 404]
        )
        self.assertGreater(service.metric("events_total"), 0)
        peak = Path(f"/proc/{service.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        self.assertLessEqual(int(peak) / 1024, float(budget.rstrip("M")))

    def test_the_large_stream_is_read_only_while_something_moves(self) -> None:
        still = units_of(film(self.folder / "empty.h264", [(1, lambda _: [])], (160, 90)))
        small, large = self.enterContext(MockCamera(still)), self.camera()
        settings = self.settings(small.address)
        settings["cameras"]["gate"]["read_source"] = large.address
        self.configure(**settings)
        service = self.start()
        wait_until(lambda: service.metric("frames_total") > 25)
        asked_for_headers = large.connections
        self.assertLessEqual(asked_for_headers, 1)
        small.frames = units_of(film(self.folder / "small.h264", TRAFFIC, (160, 90)))
        # On the small one a plate is at most 55 pixels wide.
        arrival = service.next_event("arrived", text=LISTED)
        self.assertLess(arrival["box"][2], 160)
        self.assertEqual(large.connections, asked_for_headers + 1)


if __name__ == "__main__":
    unittest.main()
