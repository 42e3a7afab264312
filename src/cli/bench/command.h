// thimble bench: how long a model takes, and in which layers.
#pragma once

#include "cli/args/command_line.h"

namespace thimble::cli {

void define_bench(Command& command);

}  // namespace thimble::cli
