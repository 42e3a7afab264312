"""A camera on loopback: GStreamer's RTSP server, sending H.264 frames that each show a number as 16 squares.

It prints its port, and then takes commands from standard input: "size WIDTH HEIGHT" and "hang-up".
It needs the system's Python, for which Debian installs GStreamer's bindings.
"""

import argparse
import importlib
import sys
import time
from typing import Any

FRAMES_PER_SECOND = 10
FRAMES_PER_KEY_FRAME = 10


def bindings(name: str, version: str) -> Any:
    importlib.import_module("gi").require_version(name, version)
    return importlib.import_module(f"gi.repository.{name}")


GLib = bindings("GLib", "2.0")
Gst = bindings("Gst", "1.0")
GstRtsp = bindings("GstRtsp", "1.0")
GstRtspServer = bindings("GstRtspServer", "1.0")


def draw(number: int, width: int, height: int) -> bytes:
    """In I420."""
    squares = [bytes([235 if number >> bit & 1 else 16]) * (width // 4) for bit in range(16)]
    luma = b"".join(b"".join(squares[4 * row : 4 * row + 4]) * (height // 4) for row in range(4))
    return luma + bytes([128]) * (width * height // 2)


class Camera:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.width, self.height = options.size
        self.frames_sent: dict[Any, int] = {}
        self.is_damaging = False
        self.frames_since_key = 0

        factory = GstRtspServer.RTSPMediaFactory()
        factory.set_launch(
            "( appsrc name=source is-live=true do-timestamp=true format=time ! x264enc name=encoder threads=1"
            f" speed-preset=ultrafast tune=zerolatency key-int-max={FRAMES_PER_KEY_FRAME} option-string=slices=2"
            " ! video/x-h264,stream-format=byte-stream ! rtph264pay name=pay0 pt=96"
            # With -1, parameter sets come before each slice of a key frame, where FFmpeg then cuts it in two.
            f" config-interval={-1 if options.split_key_frames else 0} )"
        )
        factory.connect("media-configure", self.add_viewer)
        if options.udp_only:
            factory.set_protocols(GstRtsp.RTSPLowerTrans.UDP)
        self.server = GstRtspServer.RTSPServer(address="127.0.0.1", service=str(options.port))
        if options.password:
            self.require_password(factory)
        self.server.get_mount_points().add_factory("/live", factory)
        self.server.attach(None)

    def require_password(self, factory: Any) -> None:
        token = GstRtspServer.RTSPToken()
        token.set_string("media.factory.role", "viewer")
        auth = GstRtspServer.RTSPAuth()
        auth.set_supported_methods(GstRtsp.RTSPAuthMethod.DIGEST)
        auth.add_digest("admin", self.options.password, token)
        self.server.set_auth(auth)
        permissions = GstRtspServer.RTSPPermissions()
        for permission in ("media.factory.access", "media.factory.construct"):
            permissions.add_permission_for_role("viewer", permission, True)
        factory.set_permissions(permissions)

    def add_viewer(self, _factory: Any, media: Any) -> None:
        source = media.get_element().get_by_name("source")
        self.frames_sent[source] = 0
        media.connect("unprepared", lambda _media: self.frames_sent.pop(source, None))
        if self.options.damage:
            pad = media.get_element().get_by_name("encoder").get_static_pad("src")
            pad.add_probe(Gst.PadProbeType.BUFFER, self.damage)

    def damage(self, pad: Any, probe: Any) -> Any:
        """Cuts the second slice off the third frame after each key frame."""
        if self.is_damaging:
            return Gst.PadProbeReturn.OK
        frame = probe.get_buffer()
        self.frames_since_key = self.frames_since_key + 1 if frame.has_flags(Gst.BufferFlags.DELTA_UNIT) else 0
        if self.frames_since_key != 3:
            return Gst.PadProbeReturn.OK
        data = frame.extract_dup(0, frame.get_size())
        cut = Gst.Buffer.new_wrapped(data[: data.rindex(b"\0\0\1")])
        cut.pts = frame.pts
        self.is_damaging = True
        pad.push(cut)
        self.is_damaging = False
        return Gst.PadProbeReturn.DROP

    def next_of_footage(self) -> bytes:
        frame_bytes = self.width * self.height * 3 // 2
        if not self.options.footage.peek(1):
            self.options.footage.seek(0)
        return bytes(self.options.footage.read(frame_bytes))

    def send_frames(self) -> bool:
        """The number is the time in hundredths of a second; with --damage, it is the frame's own."""
        caps = f"video/x-raw,format=I420,width={self.width},height={self.height},framerate={FRAMES_PER_SECOND}/1"
        for source, sent in list(self.frames_sent.items()):
            number = sent if self.options.damage else int(time.time() * 100)
            source.set_property("caps", Gst.Caps.from_string(caps))
            frame = self.next_of_footage() if self.options.footage else draw(number, self.width, self.height)
            source.emit("push-buffer", Gst.Buffer.new_wrapped(frame))
            if self.options.damage:
                self.frames_sent[source] = sent + 1
        return True

    def obey(self, _channel: Any, _condition: Any) -> bool:
        words = sys.stdin.readline().split()
        if not words:
            sys.exit(0)
        if words[0] == "size":
            self.width, self.height = map(int, words[1:])
        else:
            self.server.client_filter(lambda _server, _client: GstRtspServer.RTSPFilterResult.REMOVE)
        return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--footage", type=argparse.FileType("rb"), help="raw I420 frames, in place of the numbers")
    parser.add_argument("--size", type=int, nargs=2, default=[128, 96])
    parser.add_argument("--password", help="of the user admin")
    parser.add_argument("--udp-only", action="store_true")
    parser.add_argument("--damage", action="store_true")
    parser.add_argument("--split-key-frames", action="store_true")
    Gst.init(None)
    camera = Camera(parser.parse_args())
    GLib.timeout_add(1000 // FRAMES_PER_SECOND, camera.send_frames)
    GLib.io_add_watch(sys.stdin, GLib.PRIORITY_DEFAULT, GLib.IO_IN | GLib.IO_HUP, camera.obey)
    print(camera.server.get_bound_port(), flush=True)
    GLib.MainLoop().run()


if __name__ == "__main__":
    main()
