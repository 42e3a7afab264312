#include "cli/video_options.h"

namespace thimble::cli {

void add_video_options(Command& command, VideoOptions& options) {
  command.option("--vid-stride", "N", options.stride, "Look at every Nth frame of a video or camera").range(1, 1e6);
  command.option("--max-frames", "N", options.max_frames, "End a video or camera after looking at this many")
      .range(1, 2e9);
  command.option("--timeout", "SECONDS", options.timeout_seconds, "Reconnect a camera that is silent for this long")
      .range(0.1, 3600);
  command.option("--retries", "N", options.retries, "Give a camera up after so many new attempts in a row have failed")
      .range(0, 2e9)
      .shown_default("never, once any camera has worked");
  command.choice("--rtsp-transport", options.transport, {"tcp", "udp"}, "How a camera sends")
      .shown_default("tcp, then udp");
  command.choice("--hwaccel", options.hardware, {"auto", "none", "cuda", "vaapi", "drm", "v4l2m2m"},
                 "The device to decode on, if it can; auto is none under a budget");
}

}  // namespace thimble::cli
