"""`thimble serve` with clients that behave as Frigate's two detectors do, set up as the manual says."""

import json
import re
import tempfile
import threading
import unittest
from pathlib import Path

import numpy as np
import requests
import zmq
from running import CAR, DETECTION, PATIENCE_SECONDS, ROOT, Server, smallest_budget, tensor_request, wait_until

OPTIONS = "--no-plates", "--zmq", "tcp://127.0.0.1:*", "--imgsz", 320
REGION = np.zeros((1, 320, 320, 3), np.uint8)


class ZmqDetector:
    """After a timeout it closes its socket, opens another, and asks for its model with a long timeout."""

    def __init__(self, endpoint):
        self.endpoint = endpoint
        self.context = zmq.Context()
        self.socket = None
        self.connect()

    def close(self):
        self.context.destroy(linger=0)

    def connect(self):
        if self.socket is not None:
            self.socket.close(linger=0)
        self.socket = self.context.socket(zmq.REQ)
        self.socket.sndtimeo = self.socket.rcvtimeo = 1000 * PATIENCE_SECONDS
        self.socket.connect(self.endpoint)
        self.socket.send_json({"model_request": True, "model_name": "plate-detector.onnx"})
        assert json.loads(self.socket.recv())["model_loaded"]

    def detect(self, tensor, timeout_ms):
        self.socket.send_multipart(tensor_request(tensor))
        if self.socket.poll(timeout_ms):
            return self.socket.recv()
        self.connect()
        return None


class ZmqTest(unittest.TestCase):
    def setUp(self):
        self.budget = smallest_budget(*OPTIONS)
        self.server = Server(*OPTIONS, "--budget", f"{self.budget}M")
        self.addCleanup(self.server.__exit__, None)
        self.assertIn("for up to 2 peers", self.server.log())

    def detector(self):
        detector = ZmqDetector(self.server.endpoint)
        self.addCleanup(detector.close)
        return detector

    def test_detectors_that_time_out_keep_their_places(self):
        answers = []

        def work(detector):
            for _ in range(100):
                detector.detect(REGION, 0)
            answers.append(detector.detect(REGION, 1000 * PATIENCE_SECONDS))

        threads = [threading.Thread(target=work, args=[self.detector()]) for _ in range(2)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual([len(answer) for answer in answers], [480, 480])
        self.assertNotIn("larger than", self.server.log())
        self.assertLessEqual(self.server.mebibytes("VmHWM"), self.budget)

    def test_a_further_detector_waits_for_a_place(self):
        first, _ = self.detector(), self.detector()
        late = []
        thread = threading.Thread(target=lambda: late.append(self.detector()))
        thread.start()
        # It is counted once for each handshake, so by now libzmq has given up the first.
        wait_until(lambda: self.server.health()["refused"] >= 2)
        self.assertIn("has memory for only 2 at once", self.server.log())
        self.assertEqual(late, [])
        first.close()
        thread.join()
        self.assertEqual(len(late[0].detect(REGION, 1000 * PATIENCE_SECONDS)), 480)

    def test_a_tensor_that_is_too_large_is_logged_and_counted(self):
        detector = self.detector()
        detector.socket.send_multipart(tensor_request(np.zeros((1, 3, 640, 640), np.float32)))
        wait_until(lambda: "refused a ZeroMQ message: it is larger than the 1." in self.server.log())
        self.assertEqual(self.server.health()["refused"], 1)
        detector.connect()
        self.assertEqual(len(detector.detect(REGION, 1000 * PATIENCE_SECONDS)), 480)


class DeepStackTest(unittest.TestCase):
    def test_the_manuals_labels_get_past_a_bus(self):
        blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/server.md").read_text(), re.DOTALL)
        (settings,) = [block for block in blocks if "type: deepstack" in block]
        self.assertIn("labelmap_path: /labelmap/coco-80.txt", settings)
        overrides = {int(number): name for number, name in re.findall(r"^    (\d+): (\w+)", settings, re.MULTILINE)}
        # That file's vehicles. The detector looks names up, and stops at the first that it lacks.
        known = {2: "car", 3: "motorcycle", 5: "car", 7: "car"} | overrides
        with tempfile.TemporaryDirectory() as folder:
            labels = Path(folder, "labels.txt")
            labels.write_text("bus\n")
            with Server("--no-plates", "--labels", labels) as server:
                reply = requests.post(
                    server.url + DETECTION, data={"api_key": ""}, files={"image": CAR.read_bytes()}, timeout=60
                )
        self.assertIn(reply.json()["predictions"][0]["label"], known.values())


if __name__ == "__main__":
    unittest.main()
