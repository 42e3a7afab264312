// What several subcommands of `thimble mem` take.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/args/command_line.h"
#include "heap/profile/module_symbols.h"
#include "heap/report/reports.h"

namespace thimble::cli {

void add_text_options(Command& command, heap::TextOptions& options);
void add_blame_options(Command& command, heap::BlameRules& rules);
void add_debug_folder_option(Command& command, std::vector<std::string>& folders);
void add_symbol_options(Command& command, heap::SymbolSearch& search);
void add_growth_option(Command& command, std::optional<heap::Period>& period);

// Blocks the signals that end a measurement, so that wait() can tell of them.
class Interruption {
 public:
  Interruption();

  // True if one came within `seconds`, or within 20 ms if that is less.
  bool wait(double seconds) const;
};

}  // namespace thimble::cli
