#pragma once

#include "cli/args/command_line.h"

namespace thimble::cli {

void define_pack(Command& command);

}  // namespace thimble::cli
