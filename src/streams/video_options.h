// How videos and cameras are read.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "streams/motion_options.h"

namespace thimble::streams {

inline constexpr std::array<std::string_view, 2> kTransports{"tcp", "udp"};
inline constexpr std::array<std::string_view, 7> kHardwareDecoders{"auto", "none",    "cuda",  "vaapi",
                                                                   "drm",  "v4l2m2m", "jetson"};
// After "auto", in the order of video::Colours.
inline constexpr std::array<std::string_view, 6> kColourMatrices{"auto", "bt601", "bt709", "bt2020", "smpte240", "fcc"};
inline constexpr std::array<std::string_view, 3> kColourRanges{"auto", "limited", "full"};
inline constexpr double kLeastTimeoutSeconds = 0.1;
inline constexpr double kMostTimeoutSeconds = 3600;
inline constexpr double kLeastPollSeconds = 0.01;

struct VideoOptions {
  int stride = 1;
  std::optional<int> max_frames;
  double timeout_seconds = 5;
  std::optional<int> retries;
  std::string transport;  // Empty for TCP, and then UDP.
  std::string hardware = "auto";
  // FFmpeg's names, with commas between. A video takes the first for its codec that opens, and none that is not here.
  std::string decoder;
  // In place of what the stream says, or leaves unsaid.
  std::string colour_matrix = "auto";
  std::string colour_range = "auto";
  std::string ca_file;           // Certificates in PEM. That of an rtsps or https camera must be one, or signed by one.
  double poll_seconds = 0.5;     // From one request for a snapshot to the next.
  bool gates_on_motion = false;  // Only the frames that a MotionGate wants are given.
  MotionOptions motion;
};

}  // namespace thimble::streams
