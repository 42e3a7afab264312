// Runs a command with the probe preloaded. The command keeps our streams and terminal, and gets the signals sent to us.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "heap/profile/profile.h"
#include "thimble/error.h"

namespace thimble::heap {

struct RunSettings {
  std::vector<std::string> command;
  std::string probe_path;
  std::string record_folder;  // If set, the records are written there and kept.
  bool stacks = true;
  std::uint64_t overhead_bytes = 0;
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
Profile run_measured(const RunSettings& settings);

}  // namespace thimble::heap
