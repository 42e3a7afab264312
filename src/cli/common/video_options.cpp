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
  command.option("--decoder", "NAMES", options.decoder,
                 "FFmpeg's decoders to use and no others, such as h264_nvmpi,hevc_nvmpi");
  command.choice("--color-matrix", options.colour_matrix, choices_of(streams::kColourMatrices),
                 "How YUV becomes RGB; auto is as tagged, or else bt601");
  command.choice("--color-range", options.colour_range, choices_of(streams::kColourRanges),
                 "Whether luma runs from 16 to 235, or from 0 to 255; auto is as tagged");
  command.option("--ca-file", "PEM", options.ca_file,
                 "An rtsps or https camera must have a certificate in this file, or signed by one");
  command.option("--poll", "SECONDS", options.poll_seconds, "Ask a snapshot address for a picture this often")
      .range(streams::kLeastPollSeconds, streams::kMostTimeoutSeconds);
  command.flag("--motion", options.gates_on_motion, "Look at a frame only when the scene changes, and at a heartbeat");
  command
      .option("--motion-sensitivity", "LEVEL", options.motion.sensitivity,
              "With --motion, higher notices fainter changes")
      .range(0, 1);
  command
      .option("--motion-heartbeat", "SECONDS", options.motion.heartbeat_seconds,
              "With --motion, look at least this often")
      .range(0, streams::kMostMotionSeconds);
  command
      .option("--motion-hold", "SECONDS", options.motion.hold_seconds,
              "With --motion, keep looking for this long after a change")
      .range(0, streams::kMostMotionSeconds);
}

}  // namespace thimble::cli
