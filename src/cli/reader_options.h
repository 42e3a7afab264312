// The options of the network that reads plates, which `plates` and `serve` share.
#pragma once

#include <optional>
#include <string>

#include "cli/command_line.h"
#include "pipeline/plate_crop_reader.h"

namespace thimble::cli {

// --reader, --pattern, --alphabet and --decoding.
void add_reader_options(Command& command, std::optional<std::string>& path, pipeline::CropReaderOptions& reader);

}  // namespace thimble::cli
