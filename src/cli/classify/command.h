#pragma once

#include "cli/args/command_line.h"

namespace thimble::cli {

void define_classify(Command& command);

}  // namespace thimble::cli
