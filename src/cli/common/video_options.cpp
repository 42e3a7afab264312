#include "cli/common/video_options.h"

#include "cli/args/comma_list.h"

namespace thimble::cli {

void add_video_options(Command& command, streams::VideoOptions& options) {
  const OptionGroup group(command, "videos and cameras");
  command.option("--vid-stride", "N", options.stride, "Look at every Nth frame of a video or camera").range(1, 1e6);
  command.option("--max-frames", "N", options.max_frames, "End a video or camera after looking at this many")
      .range(1, 2e9);
  command.option("--timeout", "SECONDS", options.timeout_seconds, "Reconnect a camera that is silent for this long")
      .range(streams::kLeastTimeoutSeconds, streams::kMostTimeoutSeconds);
  command.option("--retries", "N", options.retries, "Give a camera up after so many new attempts in a row have failed")
      .range(0, 2e9)
      .shown_default("never, once any camera has worked");
  command.choice("--rtsp-transport", options.transport, choices_of(streams::kTransports), "How a camera sends")
      .shown_default("tcp, then udp");
  command.choice("--hwaccel", options.hardware, choices_of(streams::kHardwareDecoders),
                 "The device to decode on, if it can; auto is none under a budget");
  command.choice("--color-matrix", options.colour_matrix, choices_of(streams::kColourMatrices),
                 "How YUV becomes RGB; auto is as tagged, or else bt601");
  command.choice("--color-range", options.colour_range, choices_of(streams::kColourRanges),
                 "Whether luma runs from 16 to 235, or from 0 to 255; auto is as tagged");
}

}  // namespace thimble::cli
