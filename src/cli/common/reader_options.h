// The options of the network that reads plates, which `plates` and `serve` share.
#pragma once

#include <optional>
#include <string>

#include "cli/args/command_line.h"
#include "tasks/plates/read_text.h"

namespace thimble::cli {

// --reader, --pattern, --alphabet and --decoding.
void add_reader_options(Command& command, std::optional<std::string>& path, tasks::TextOptions& reader);

}  // namespace thimble::cli
