// Runs a command with the probe preloaded. The command keeps our streams and terminal, and gets the signals sent to us.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "heap/profile/module_symbols.h"
#include "heap/profile/profile.h"
#include "thimble/error.h"

namespace thimble::heap {

struct RunSettings {
  std::vector<std::string> command;
  std::string probe_path;
  std::string record_folder;  // If set, the records are written there and kept.
  bool stacks = true;
  std::uint64_t overhead_bytes = 0;
  // Processes may outlive the command, as a daemon does. They get a few seconds, or with this, until they end or we
  // are told to.
  bool follow = false;
  std::optional<Period> growth;
  SymbolSearch symbols;
};

// The command did not start.
class LaunchError : public Error {
 public:
  LaunchError(const std::string& message, int status) : Error(message), status_(status) {}

  // As a shell would give: 127 if it was not found, and otherwise 126.
  int status() const { return status_; }

 private:
  int status_;
};

// The profile has no process if the command ran but could not be measured; `not_seen` then says why.
// `tell` gets what the user should hear of meanwhile. It waits for any child of this process.
Profile run_measured(const RunSettings& settings, FunctionRef<void(const std::string&)> tell);

}  // namespace thimble::heap
