// The options of the commands that take videos and cameras.
#pragma once

#include "cli/args/command_line.h"
#include "streams/video_options.h"

namespace thimble::cli {

void add_video_options(Command& command, streams::VideoOptions& options);

}  // namespace thimble::cli
