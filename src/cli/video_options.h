// The options of the commands that take videos and cameras.
#pragma once

#include <optional>
#include <string>

#include "cli/command_line.h"

namespace thimble::cli {

struct VideoOptions {
  int stride = 1;
  std::optional<int> max_frames;
  double timeout_seconds = 5;
  std::optional<int> retries;
  std::string transport;  // Empty for TCP, and then UDP.
  std::string hardware = "auto";
};

void add_video_options(Command& command, VideoOptions& options);

}  // namespace thimble::cli
