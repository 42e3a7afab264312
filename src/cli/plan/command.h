// `thimble plan`: where the bytes will go, before any weight is loaded.
#pragma once

#include "cli/args/command_line.h"

namespace thimble::cli {

void define_plan(Command& command);

}  // namespace thimble::cli
