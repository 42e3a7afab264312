#include "heap/attach/refusals.h"

#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/file.h"
#include "heap/proc/proc_files.h"

namespace thimble::heap {
namespace {

int ptrace_scope() {
  const char* const path = "/proc/sys/kernel/yama/ptrace_scope";
  return access(path, R_OK) == 0 ? std::atoi(read_text_file(path, 64).c_str()) : 0;
}

}  // namespace

void check_access(pid_t pid, const RemoteMemory& memory) {
  const std::string status = read_proc_file(pid, "status");
  if (pid == getpid()) fail("that is thimble itself");
  if (const auto leader = number_field_of(status, "Tgid"); leader != static_cast<std::uint64_t>(pid)) {
    fail("that is a thread of process {}", leader);
  }
  if (field_of(status, "VmSize").empty()) fail("it has ended, or is a kernel thread");
  if (memory.error() == EACCES || memory.error() == EPERM) fail("{}", why_denied(status, geteuid(), ptrace_scope()));
  if (memory.error() != 0) fail("its memory cannot be opened: {}", std::strerror(memory.error()));
  // A thimble that was just killed may take a moment to let go.
  for (int attempt = 0; flock(memory.descriptor(), LOCK_EX | LOCK_NB) != 0; ++attempt) {
    if (attempt == 10) fail("another thimble is attached to it already");
    usleep(10'000);
  }
}

void check_seccomp(const std::string& target_status, const std::string& own_status) {
  if (number_field_of(target_status, "Seccomp") == 0) return;
  // Filters are inherited and never removed. As many as ours, in our own container, are that container's.
  const auto filters = number_field_of(target_status, "Seccomp_filters");
  const bool same_container = field_of(target_status, "NSpid").find('\t') == std::string_view::npos;
  if (filters != 0 && filters == number_field_of(own_status, "Seccomp_filters") && same_container) return;
  fail(
      "it has a seccomp filter, which might kill it for the hooks' system calls\n"
      "  if the filter allows those that docs/memory-tools.md lists, as Docker's does, add --despite-seccomp");
}

std::string why_denied(const std::string& target_status, uid_t own_user, int ptrace_scope) {
  const std::uint64_t user = number_field_of(target_status, "Uid");
  if (ptrace_scope >= 3)
    return "the ptrace scope (sysctl kernel.yama.ptrace_scope) is 3, which allows nobody to attach";
  if (user != own_user && own_user != 0) return format("no permission: it belongs to user {}; try sudo", user);
  if (ptrace_scope > 0) {
    return format("the ptrace scope is {}, which keeps it from you; try sudo, or sysctl kernel.yama.ptrace_scope=0",
                  ptrace_scope);
  }
  return "no permission: it has changed user or is not dumpable, and thimble lacks CAP_SYS_PTRACE";
}

}  // namespace thimble::heap
