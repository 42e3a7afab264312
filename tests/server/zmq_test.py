"""`thimble serve --zmq`, with pyzmq sending what Frigate sends."""

import contextlib
import json
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
import zmq
from PIL import Image
from running import (
    CAR,
    MODEL,
    PATIENCE_SECONDS,
    Server,
    encoded,
    printed,
    refusal_to_start,
    rows_agree,
    smallest_budget,
    tensor_request,
    wait_until,
)

# Neither square nor symmetrical, so that swapped axes show.
REGION = Image.open(CAR).crop((300, 340, 620, 596))
REGION.paste(REGION.crop((80, 110, 280, 190)), (10, 5))
PIXELS = np.asarray(REGION)[None]
OPTIONS = "--imgsz", 320, "--conf", 0.002
EXPECTED = printed(encoded(REGION, "PNG"), "detect", "-m", MODEL, *OPTIONS)


def offer(peer: Any, *frames: bytes) -> None:
    """Sends from a peer that may have been refused already, whose socket would then wait for ever."""
    with contextlib.suppress(zmq.Again):
        peer.send_multipart(frames, zmq.DONTWAIT)


class ZmqTest(unittest.TestCase):
    def start(self, *options: object, endpoint: str = "tcp://127.0.0.1:*") -> Server:
        self.server = self.enterContext(Server("--no-plates", "--zmq", endpoint, *OPTIONS, *options))
        return self.server

    def connect(self, kind: int = zmq.REQ) -> Any:
        peer: Any = self.enterContext(zmq.Context.instance().socket(kind))
        peer.linger = 0
        peer.sndtimeo = peer.rcvtimeo = 1000 * PATIENCE_SECONDS
        peer.connect(self.server.endpoint)
        return peer

    def ask(self, peer: Any, *frames: bytes) -> bytes:
        peer.send_multipart(frames)
        (reply,) = peer.recv_multipart()
        return bytes(reply)

    def assert_detects(self, peer: Any, tensor: Any = PIXELS) -> None:
        self.assertTrue(rows_agree(self.ask(peer, *tensor_request(tensor)), EXPECTED, REGION.size))

    def test_every_form_of_tensor_gives_what_detect_prints(self) -> None:
        self.assertTrue(len(EXPECTED) > 1 and EXPECTED[0]["score"] > 0.25, EXPECTED)
        self.start()
        peer = self.connect()
        for tensor in PIXELS, PIXELS.transpose(0, 3, 1, 2):
            for values in tensor, tensor.astype(np.float32), tensor.astype(np.float32) / 255:
                self.assert_detects(peer, values)
        self.assert_detects(self.connect(zmq.DEALER))
        # One that is larger than the model's input is reduced.
        self.assert_detects(peer, PIXELS.repeat(2, 1).repeat(2, 2).astype(np.float32))

    def test_any_name_gets_the_served_model_and_no_upload_is_taken(self) -> None:
        server = self.start()
        peer = self.connect()
        for name in "plate-detector.onnx", "../../etc/passwd\x1b":
            self.assertNotIn("asks for", server.log())
            reply = self.ask(peer, json.dumps({"model_request": True, "model_name": name}).encode())
            self.assertEqual(json.loads(reply), {"model_available": True, "model_loaded": True})
        self.assertIn('asks for "../../etc/passwd\\x1b"', server.log())
        reply = self.ask(peer, b'{"model_data": true, "model_name": "other.onnx"}', bytes(1000))
        self.assertEqual(json.loads(reply), {"model_saved": False, "model_loaded": False})

    def test_a_bad_request_is_told_why_and_the_next_is_served(self) -> None:
        server = self.start()
        peer = self.connect()
        header, data = tensor_request(PIXELS)
        for frames, cause in [
            ([b""], "not a JSON object"),
            ([b"\xff{", data], "not a JSON object"),
            ([header], "two frames"),
            ([header, data, b"", data], "two frames"),
            ([header, data[1:]], "its header describes"),
            (tensor_request(PIXELS.astype(np.float16)), "uint8 or float32"),
            (tensor_request(PIXELS.astype(np.float32) - 128), "from 0 to 1"),
        ]:
            self.assertIn(cause, json.loads(self.ask(peer, *frames))["error"])
        # Frigate would take an error of just 480 bytes for boxes.
        for length in range(400, 440):
            self.assertNotEqual(
                len(self.ask(peer, json.dumps({"shape": [1, 1, 3], "dtype": "x" * length}).encode())), 480
            )
        self.assert_detects(peer)
        self.assertEqual(server.log().count("refused a ZeroMQ request"), 1)

    def test_the_smallest_budget_holds_and_limits_the_peers(self) -> None:
        budget = smallest_budget("--no-plates", "--zmq", "tcp://127.0.0.1:*", *OPTIONS)
        server = self.start("--budget", f"{budget}M")
        self.assertIn("for up to 2 peers", server.log())
        admitted = [self.connect(zmq.DEALER), self.connect(zmq.DEALER)]
        for peer in admitted:
            self.assert_detects(peer)
        largest = tensor_request(np.zeros((1, 3, 320, 320), np.float32))
        further = []
        for _ in range(20):
            further.append(self.connect())
            offer(further[-1], *largest)
            for peer in admitted:
                peer.send_multipart(largest)
        for peer in admitted * 20:
            self.assertRegex(peer.recv(), b"^(.|\n){480}$|busy")
        self.assertIn("refused a ZeroMQ", server.log())
        self.assertLessEqual(server.health()["answered"], 42)

        # One that still waits would take the place.
        for peer in (*further, admitted[0]):
            peer.close()

        def gets_in() -> bool:
            with self.connect() as peer:
                offer(peer, b'{"model_request": true}')
                return bool(peer.poll(500))

        wait_until(gets_in)
        self.assertLessEqual(server.mebibytes("VmHWM"), budget)

    def test_an_ipc_endpoint_replaces_nothing_but_a_dead_socket(self) -> None:
        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "detector"
        path.write_text("notes")
        self.assertIn("is not a socket", refusal_to_start("--zmq", f"ipc://{path}")[1])
        self.assertEqual(path.read_text(), "notes")
        path.unlink()
        with Server("--no-plates", "--zmq", f"ipc://{path}"):
            self.assertIn("another program does", refusal_to_start("--zmq", f"ipc://{path}")[1])
        self.start(endpoint=f"ipc://{path}")
        self.assert_detects(self.connect())

    def test_endpoints_as_people_write_them(self) -> None:
        self.assertIn("tcp://127.0.0.1:", self.start(endpoint="tcp://localhost:*").endpoint)
        status, message = refusal_to_start("--zmq", "5555")
        self.assertEqual((status, "tcp://ADDRESS:PORT" in message), (2, True), message)

    def test_libzmq_is_loaded_only_when_asked_for(self) -> None:
        with Server("--no-plates") as server:
            self.assertNotIn("libzmq", Path(f"/proc/{server.process.pid}/maps").read_text())


if __name__ == "__main__":
    unittest.main()
