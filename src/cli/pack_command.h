#pragma once

#include "cli/command_line.h"

namespace thimble::cli {

void define_pack(Command& command);

}  // namespace thimble::cli
