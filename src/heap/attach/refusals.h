// The reasons not to attach, each found before anything is changed. They throw, in words that follow "cannot attach: ".
#pragma once

#include <sys/types.h>

#include <string>

#include "heap/proc/remote_memory.h"

namespace thimble::heap {

// Also claims the process, until `memory` is closed, against a second thimble.
void check_access(pid_t pid, const RemoteMemory& memory);

// Of the two processes' /proc/PID/status.
void check_seccomp(const std::string& target_status, const std::string& own_status);

// Why /proc/PID/mem was denied. `ptrace_scope` is Yama's setting, or 0.
std::string why_denied(const std::string& target_status, uid_t own_user, int ptrace_scope);

}  // namespace thimble::heap
