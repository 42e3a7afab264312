"""`thimble serve --device`: batches, and memory."""

import contextlib
import unittest
from typing import Any

import numpy as np
import zmq
from gpu_case import HEAVY_WEIGHT_BYTES, ROOM_FOR_ONE_COPY, GpuCase
from PIL import Image
from random_models import SIDE
from running import (
    CAR,
    DETECTION,
    PATIENCE_SECONDS,
    DidNotStartError,
    Server,
    agrees,
    encoded,
    post,
    printed,
    read_reply,
    rows_agree,
    tensor_request,
)

# Held back, so that all requests are complete at once.
LAST_BYTES = 4


class ServerTest(GpuCase):
    def ask_together(self, server: Server, requests: list[bytes]) -> list[tuple[int, Any]]:
        """All but the first arrive while the twin works on that."""
        with contextlib.ExitStack() as stack:
            connections = [stack.enter_context(server.connect(request[:-LAST_BYTES])) for request in requests]
            for connection, request in zip(connections, requests, strict=True):
                connection.sendall(request[-LAST_BYTES:])
            return [read_reply(connection) for connection in connections]

    def test_waiting_requests_go_together_and_fail_alone(self) -> None:
        model = self.heavy_model()
        pictures = [path.read_bytes() for path in self.pictures]
        thresholds = [0.5 + 0.03 * index for index in range(len(pictures))]
        requests = [
            post(each, f"{DETECTION}?min_confidence={least}") for each, least in zip(pictures, thresholds, strict=True)
        ]
        with Server("--no-plates", "--device=cuda", "--max-det=64", "--custom", self.model, model=model) as server:
            others = [post(b"no picture"), post(pictures[0][:5000]), post(pictures[0], "/v1/vision/custom/light")]
            replies = self.ask_together(server, requests[:4] + others + requests[4:])
            gpu = server.health()["gpu"]
        self.assertEqual([status for status, _ in replies], [200] * 4 + [400, 400] + [200] * 3)
        self.assertTrue(agrees(replies[6][1]["predictions"], printed(pictures[0], "detect", "-m", self.model)))
        for (_, reply), picture, least in zip(replies[:4] + replies[7:], pictures, thresholds, strict=True):
            self.assertGreater(reply["count"], 0)
            self.assertTrue(agrees(reply["predictions"], printed(picture, "detect", "-m", model, "--conf", least)))
        self.assertGreater(gpu["batched_requests"], gpu["batches"])

    def test_plates_go_together(self) -> None:
        car = Image.open(CAR).crop((330, 380, 630, 600))
        pictures = [encoded(car.rotate(angle)) for angle in (0, 3, -3)]
        with Server("--device=cuda", model=self.model) as server:
            replies = self.ask_together(server, [post(each, "/v1/vision/alpr") for each in pictures])
            self.assertGreaterEqual(server.health()["gpu"]["batched_requests"], 2)
            for (_, reply), picture in zip(replies, pictures, strict=True):
                self.assertEqual([each["plate"] for each in reply["predictions"]], ["C2874HY"])
                if picture is pictures[-1]:
                    self.assertEqual(
                        reply["predictions"], server.ask(post(picture, "/v1/vision/alpr"))[1]["predictions"]
                    )

    def test_tensors_go_together(self) -> None:
        model = self.heavy_model()
        with Server("--no-plates", "--device=cuda", "--zmq=tcp://127.0.0.1:*", model=model) as server:
            peers: list[Any] = [self.enterContext(zmq.Context.instance().socket(zmq.REQ)) for _ in self.pictures]
            for peer, path in zip(peers, self.pictures, strict=True):
                peer.linger, peer.rcvtimeo = 0, 1000 * PATIENCE_SECONDS
                peer.connect(server.endpoint)
                peer.send_multipart(tensor_request(np.asarray(Image.open(path))[None]))
            for peer, path in zip(peers, self.pictures, strict=True):
                self.assertTrue(
                    rows_agree(peer.recv(), printed(path.read_bytes(), "detect", "-m", model), (SIDE, SIDE))
                )
            self.assertGreater(server.health()["gpu"]["batches"], 0)

    def test_workers_share_the_weights_and_the_budget_is_the_gpus(self) -> None:
        budget_bytes = HEAVY_WEIGHT_BYTES * 3 // 2
        options = "--no-plates", "--device=cuda", "--workers=3", f"--budget={budget_bytes}"
        with Server(*options, model=self.heavy_model(), environment=ROOM_FOR_ONE_COPY) as server:
            replies = self.ask_together(server, [post(path.read_bytes()) for path in self.pictures * 3])
            self.assertEqual({status for status, _ in replies}, {200})
            health = server.health()
        gpu = health["gpu"]
        self.assertEqual((health["budget_bytes"], gpu["budget_bytes"]), (None, budget_bytes))
        self.assertGreater(gpu["weight_bytes"], HEAVY_WEIGHT_BYTES)
        self.assertLessEqual(gpu["weight_bytes"] + gpu["arena_bytes"], budget_bytes)
        self.assertGreater(gpu["context_bytes"], 0)

    def test_auto_takes_the_cpu_if_only_some_workers_fit(self) -> None:
        def gpu_of(*options: str) -> Any:
            with Server("--no-plates", *options, model=self.heavy_model(), environment=ROOM_FOR_ONE_COPY) as server:
                self.assertEqual(server.ask(post(self.pictures[0].read_bytes()))[0], 200)
                return server.health()["gpu"]

        self.assertIsNotNone(gpu_of("--device=auto"))
        self.assertIsNone(gpu_of("--device=auto", "--workers=32"))
        with self.assertRaisesRegex(DidNotStartError, "status 3: .*the server does not fit the memory of the"):
            gpu_of("--device=cuda", "--workers=32")


if __name__ == "__main__":
    unittest.main()
