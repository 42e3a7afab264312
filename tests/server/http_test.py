"""`thimble serve` over HTTP, with curl, deepstack-python, requests and bare sockets."""

import json
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from typing import Any

import requests
from deepstack.core import DeepstackException, DeepstackObject
from PIL import Image
from running import (
    CAR,
    DETECTION,
    MODEL,
    Server,
    agrees,
    encoded,
    head,
    post,
    printed,
    read_reply,
    refusal_to_start,
    smallest_budget,
    wait_until,
)
from shape_models import blotches, save_shape_model

PICTURE = CAR.read_bytes()
ODD_LABEL = '<b>"plaque" \\ é'
# Small to send and slow to decode, so it keeps a worker busy.
SLOW_PICTURE = encoded(Image.new("1", (12000, 12000)), "PNG", compress_level=1)


def detected(picture: bytes, *options: object) -> Any:
    return printed(picture, "detect", "-m", MODEL, "--imgsz", 640, *options)


def curl(*arguments: object) -> tuple[int, Any]:
    command = ["curl", "--silent", "--write-out", "%{http_code}", *map(str, arguments)]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    return int(output[-3:]), json.loads(output[:-3])


class Case(unittest.TestCase):
    def assert_refused(self, reply: tuple[int, Any], status: int, cause: str) -> None:
        self.assertEqual((reply[0], reply[1]["success"], reply[1]["code"]), (status, False, status), reply)
        self.assertIn(cause, reply[1]["error"])


class RoutesTest(Case):
    server: Server
    folder: Path
    expected: Any

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        (cls.folder / "labels.txt").write_text(ODD_LABEL)
        custom = shutil.copy(MODEL, cls.folder / "Yard cam.onnx")
        labels = "--labels", cls.folder / "labels.txt"
        cls.server = cls.enterClassContext(Server(*labels, "--custom", custom, "--max-body", "1M"))
        cls.expected = detected(PICTURE, *labels)

    def test_curl_gets_what_detect_prints_however_it_sends_the_picture(self) -> None:
        self.assertEqual([found["label"] for found in self.expected], [ODD_LABEL])
        form = ["-F", f"image=@{CAR};filename=../../../etc/passwd"]
        for way in form, [*form, "-H", "Transfer-Encoding: chunked"], [*form, "-0"], ["--data-binary", f"@{CAR}"]:
            status, reply = curl(*way, self.server.url + DETECTION)
            self.assertTrue(status == 200 and agrees(reply["predictions"], self.expected), reply)

    def test_the_keys_stay(self) -> None:
        reply = self.server.ask(post(PICTURE))[1]
        self.assertEqual(" ".join(reply), "success predictions count message width height inferenceMs processMs")
        self.assertEqual(" ".join(reply["predictions"][0]), "label confidence x_min y_min x_max y_max keypoints")
        self.assertEqual((reply["width"], reply["height"], reply["count"]), (960, 640, 1))
        self.assertEqual(
            " ".join(self.server.health()),
            "success status version models plates needs_api_key workers waiting answered refused rss_bytes "
            "peak_rss_bytes budget_bytes gpu",
        )

    def test_deepstack_python_sets_the_confidence_for_its_own_request(self) -> None:
        def detect(confidence: float) -> Any:
            client = DeepstackObject("127.0.0.1", self.server.port, min_confidence=confidence, custom_model="yard cam")
            return client.detect(PICTURE)

        self.assertEqual(detect(0.99), [])
        many = detected(PICTURE, "--conf", 0.001, "--max-det", 20)
        self.assertGreater(len(many), 1)
        self.assertTrue(agrees(detect(0.001), many))
        self.assertEqual(len(detect(0)), 20)
        self.assertEqual(self.server.ask(post(PICTURE, "/v1/vision/custom/yard%20cam"))[1]["count"], 1)
        self.assertEqual(self.server.ask(post(PICTURE, DETECTION + "?min_confidence=0.99"))[1]["count"], 0)

    def test_plates(self) -> None:
        expected = printed(PICTURE, "plates", "--imgsz", 640)
        for path in "/v1/vision/alpr", "/v1/image/alpr":
            reply = curl("-F", f"upload=@{CAR}", self.server.url + path)[1]
            self.assertTrue(agrees(reply["predictions"], expected), reply)
            self.assertEqual(reply["predictions"][0]["plate"], "C2874HY")

    def test_the_formats_of_helper_programs_are_taken(self) -> None:
        for kind, options, cause in (("TIFF", {"compression": "jpeg"}, "cut short"), ("WEBP", {}, "ends at")):
            picture = encoded(Image.open(CAR), kind, **options)
            self.assertEqual(self.server.ask(post(picture))[1]["count"], 1)
            self.assert_refused(self.server.ask(post(picture[:9000])), 400, cause)

    def test_a_doubtful_plate_is_left_out(self) -> None:
        [sure] = self.server.ask(post(PICTURE, "/v1/vision/alpr"))[1]["predictions"]
        with Server("--text-conf", min(1, sure["text_confidence"] + 0.0001)) as strict:
            reply = strict.ask(post(PICTURE, "/v1/vision/alpr"))[1]
        self.assertEqual((reply["predictions"], reply["count"]), ([], 0))

    def test_a_turned_picture_gives_upright_boxes(self) -> None:
        exif = Image.Exif()
        exif[0x0112] = 6
        turned = encoded(Image.open(CAR).rotate(90, expand=True), exif=exif, quality=95)
        expected = detected(turned)
        self.assertGreater(expected[0]["box"][0], 390)
        self.assertTrue(
            agrees(self.server.ask(post(turned, "/v1/vision/custom/yard%20cam"))[1]["predictions"], expected)
        )

    def test_a_name_is_never_a_path(self) -> None:
        names = curl("-X", "POST", self.server.url + "/v1/vision/custom/list")[1]["models"]
        self.assertEqual(names, ["plate-detector", "Yard cam"])
        for name in MODEL, MODEL.with_suffix(""), "../custom/plate-detector", "%ff%22":
            self.assert_refused(self.server.ask(post(PICTURE, f"/v1/vision/custom/{name}")), 404, "no model is called")

    def test_bad_requests_are_told_why_and_leave_the_connection_usable(self) -> None:
        with self.server.connect() as connection:
            for request, cause in [
                (post(b"GIF89a"), "GIF picture"),
                (post(PICTURE[:9000]), "JPEG data ends"),
                (post(b""), "empty"),
                (head("Content-Length: 0"), "no picture"),
            ]:
                connection.sendall(request)
                self.assert_refused(read_reply(connection), 400, cause)
            connection.sendall(post(PICTURE))
            self.assertTrue(agrees(read_reply(connection)[1]["predictions"], self.expected))
        self.assert_refused(self.server.ask(post(PICTURE, DETECTION + "?min_confidence=45")), 400, "from 0 to 1")
        self.assert_refused(self.server.ask(post(PICTURE, "/v1/vision/face")), 404, "no route /v1/vision/face")
        self.assert_refused(curl(self.server.url + DETECTION), 405, "only POST")
        self.assert_refused(self.server.ask(b"HELLO\r\n\r\n"), 400, "not a whole HTTP request")
        status, body = self.server.ask(head("Transfer-Encoding: gzip"))
        if isinstance(body, bytes):  # libmicrohttpd 1.0 refuses it itself, with 501 in its later releases.
            self.assertIn(status, (400, 501))
            self.assertIn(b"Unsupported Transfer-Encoding", body)
        else:
            self.assert_refused((status, body), 400, "chunked")
        self.assertEqual(self.server.ask(head("Cookie: " + "c" * 40000))[0], 431)
        with self.server.connect(post(PICTURE)[:5000]) as connection:
            connection.shutdown(socket.SHUT_WR)
            self.assert_refused(read_reply(connection), 400, "not a whole HTTP request")

    def test_a_large_body_gets_413_whether_or_not_the_client_waits(self) -> None:
        self.assert_refused(self.server.ask(head(f"Content-Length: {1 << 40}")), 413, "--max-body of 1.0 MiB")
        self.assert_refused(self.server.ask(post(bytes(20 << 20))), 413, "--max-body")
        chunks = (bytes(1 << 20) for _ in range(20))
        reply = requests.post(self.server.url + DETECTION, data=chunks, timeout=60)
        self.assert_refused((reply.status_code, reply.json()), 413, "--max-body")
        self.assertEqual(self.server.ask(head(f"Content-Length: {1 << 20}") + PICTURE.ljust(1 << 20))[0], 200)

    def test_the_page_and_the_address(self) -> None:
        page = requests.get(self.server.url, timeout=60)
        self.assertIn("Drop or paste", page.text)
        self.assertIn("default-src 'none'", page.headers["Content-Security-Policy"])
        self.assertTrue(self.server.url.startswith("http://127.0.0.1:"))
        status, message = refusal_to_start("--port", self.server.port)
        self.assertEqual((status, "already in use" in message), (1, True), message)


class LimitsTest(Case):
    def test_16_kib_of_headers_may_be_cookies(self) -> None:
        with Server("--no-plates") as server:
            for count in 1, 100:
                cookies = "; ".join(f"c{index:02}={'x' * (16000 // count - 6)}" for index in range(count))
                reply = requests.post(server.url + DETECTION, PICTURE, headers={"Cookie": cookies}, timeout=60)
                self.assertEqual(reply.status_code, 200)
            self.assert_refused(server.ask(head("X-Long: " + "x" * 16384)), 431, "more than 16 KiB")

    def test_the_key(self) -> None:
        with Server("--no-plates", environment={"THIMBLE_API_KEY": "sésame"}) as server:
            self.assertEqual(len(DeepstackObject("127.0.0.1", server.port, "sésame", 60, 0.25).detect(PICTURE)), 1)
            with self.assertRaisesRegex(DeepstackException, "401"):
                DeepstackObject("127.0.0.1", server.port, "sesame").detect(PICTURE)
            form = "-F", f"image=@{CAR}", server.url + DETECTION
            for way in ("-H", "X-API-Key: sésame"), ("-H", "Authorization: Bearer sésame"), ("-F", "api_key=sésame"):
                self.assertEqual(curl(*form, *way)[0], 200)
            self.assert_refused(curl(*form), 401, "needs an API key")
            self.assert_refused(curl(*form, "-H", "X-API-Key: s"), 401, "wrong")
            self.assert_refused(server.ask(post(PICTURE, "/v1/vision/alpr")), 404, "--no-plates")
            self.assertNotIn("sésame", server.log() + str(server.health()))
        self.assertEqual(refusal_to_start("--api-key", "")[0], 2)

    def test_a_trickle_gets_408_and_holds_up_nobody(self) -> None:
        with Server("--no-plates", "--timeout", 1) as server, server.connect(b"POST /v1/vis") as in_head:
            with server.connect(head("Content-Length: 100000")) as in_body:
                self.assertEqual(server.ask(post(PICTURE))[0], 200)
                try:
                    for _ in range(600):
                        in_body.send(b"x")
                        time.sleep(0.1)
                    self.fail("the trickle was never cut off")
                except ConnectionError:
                    pass
            self.assert_refused(read_reply(in_head), 408, "within 1 s")
            self.assertIn("no whole request came", server.log())

    def test_a_full_queue_gets_503_and_stopping_answers_everyone(self) -> None:
        with Server("--no-plates", "--queue", 1) as server:
            # Stopped, the server finds all of these waiting at once.
            server.process.send_signal(signal.SIGSTOP)
            connections = [self.enterContext(server.connect(post(SLOW_PICTURE))) for _ in range(6)]
            server.process.send_signal(signal.SIGCONT)
            wait_until(lambda: server.health()["refused"] >= 4)
            server.process.send_signal(signal.SIGINT)
            outcomes = [read_reply(connection)[1].get("error", "answered") for connection in connections]
        self.assertIn("answered", outcomes)
        self.assertGreaterEqual(outcomes.count("the server is busy: its queue of 1 is full"), 4)
        self.assertLessEqual(len(set(outcomes) - {"answered", "the server is stopping"}), 1)

    def test_no_work_is_done_for_a_client_that_gave_up(self) -> None:
        with Server("--no-plates") as server, server.connect(post(SLOW_PICTURE)) as patient:
            for _ in range(8):
                server.connect(post(SLOW_PICTURE)).close()
            self.assertEqual(read_reply(patient)[0], 200)
            wait_until(lambda: sum(server.health()[key] for key in ("answered", "refused")) == 9)
            self.assertIn("hung up", server.log())

    def test_too_many_connections_get_503_until_one_is_idle(self) -> None:
        with Server("--no-plates", "--queue", 1) as server:
            sending = [self.enterContext(server.connect(head("Content-Length: 9"))) for _ in range(34)]
            self.assert_refused(server.ask(post(PICTURE)), 503, "too many connections")
            sending[0].sendall(b"no JPEG..")
            self.assertEqual(read_reply(sending[0])[0], 400)
            time.sleep(1.1)
            self.assertEqual(server.ask(post(PICTURE))[0], 200)
            self.assert_refused(read_reply(sending[0]), 408, "another client needs the place")

    def test_the_smallest_budget_holds_with_every_place_taken(self) -> None:
        options = "--workers", 2, "--max-det", 100
        budget = smallest_budget(*options)
        self.assertEqual(refusal_to_start(*options, "--budget", f"{budget - 1}M")[0], 3)
        large = Image.open(CAR).resize((2400, 1600))
        with Server(*options, "--budget", f"{budget}M") as server:
            paths = [DETECTION + "?min_confidence=0", "/v1/vision/alpr"] * 16
            requests_sent = [post(PICTURE.ljust(2 << 20 if i % 3 else 0), path) for i, path in enumerate(paths)]
            connections = [self.enterContext(server.connect(request[:-9])) for request in requests_sent * 2]
            for connection, request in zip(connections, requests_sent, strict=False):
                connection.sendall(request[-9:])
            self.assertEqual({read_reply(connection)[0] for connection in connections[:32]}, {200})
            self.assert_refused(server.ask(post(encoded(large, progressive=True))), 413, "progressive JPEG of 2400")
            self.assertEqual(server.ask(post(encoded(large)))[1]["count"], 1)
            self.assertLessEqual(server.mebibytes("VmHWM"), budget)
            self.assertGreater(server.resident_code_kib("libc"), 0)
            self.assertEqual(server.resident_code_kib("libgnutls"), 0, "the budget has no room for it")

    def test_without_a_scratch_folder_only_what_needs_it_is_refused(self) -> None:
        with (
            tempfile.TemporaryDirectory() as folder,
            Server("--no-plates", environment={"TMPDIR": folder + "/no"}) as server,
        ):
            self.assert_refused(server.ask(post(PICTURE.ljust(12 << 20))), 503, "cannot make a scratch file")
            self.assertEqual(server.ask(post(PICTURE))[0], 200)


class ShapesTest(Case):
    def served_and_printed(self, shape: str, side: int) -> tuple[Any, Any]:
        picture = encoded(Image.fromarray(blotches(96, 96)).resize((side, side)), "PNG", compress_level=1)
        with tempfile.TemporaryDirectory() as folder:
            model = save_shape_model(Path(folder, "shapes.onnx"), f"v8 {shape}")
            with Server("--no-plates", model=model) as server:
                return server.ask(post(picture))[1], printed(picture, "detect", "-m", model, "--max-det", 20)

    def test_a_prediction_has_the_shape_that_detect_prints(self) -> None:
        for shape, key in (("masks", "mask"), ("keypoints", "keypoints"), ("corners", "corners")):
            with self.subTest(shape):
                reply, expected = self.served_and_printed(shape, 96)
                self.assertGreater(len(expected), 1)
                self.assertEqual([found[key] for found in reply["predictions"]], [found[key] for found in expected])
                self.assertNotIn("shapes_left_out", reply)

    def test_masks_beyond_the_limit_are_counted_and_keep_their_boxes(self) -> None:
        reply, expected = self.served_and_printed("masks", 1200)
        kept = len(expected) - reply["shapes_left_out"]
        self.assertTrue(0 < kept < len(expected), kept)
        self.assertTrue(agrees(reply["predictions"], expected))
        masks = [found["mask"] if index < kept else None for index, found in enumerate(expected)]
        self.assertEqual([found.get("mask") for found in reply["predictions"]], masks)


if __name__ == "__main__":
    unittest.main()
