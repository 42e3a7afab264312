#pragma once

#include "cli/command_line.h"

namespace thimble::cli {

void define_run(Command& command);

}  // namespace thimble::cli
