// The subcommands of `thimble mem`.
#pragma once

#include "cli/args/command_line.h"

namespace thimble::cli {

// These measure.
void define_mem_run(Command& command);
void define_mem_attach(Command& command);
void define_mem_ltrace(Command& command);

// These show.
void define_mem_top(Command& command);
void define_mem_ledger(Command& command);
void define_mem_report(Command& command);
void define_mem_diff(Command& command);

}  // namespace thimble::cli
