#pragma once

#include "cli/args/command_line.h"

namespace thimble::cli {

void define_run(Command& command);

}  // namespace thimble::cli
