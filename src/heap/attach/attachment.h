// Measures a running process, from construction to finish(). heap/agent/control.h tells how.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "heap/profile/profile.h"

namespace thimble::heap {

struct AttachSettings {
  pid_t pid = 0;
  std::string agent_path;
  std::uint64_t overhead_bytes = 0;
  bool despite_seccomp = false;
  bool stacks = true;  // Otherwise only each call's own caller is kept.
  std::optional<Period> growth;
  std::vector<std::string> debug_folders;
};

class Attachment {
 public:
  // Every call that the process makes after this returns is counted. Throws, naming the cause, if that cannot be.
  explicit Attachment(const AttachSettings& settings);
  ~Attachment();

  const std::string& subject() const;

  // To be called many times a second: it hooks new libraries, and follows the resident set. False once the process has
  // ended or called exec.
  bool keep_up();

  Profile so_far();

  // Detaches. The figures are there even if the process was killed.
  Profile finish();

 private:
  class Session;

  std::unique_ptr<Session> session_;
};

}  // namespace thimble::heap
