#include "subjects.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <cerrno>
#include <cstring>

#include "heap/report/labels.h"

namespace thimble::testing {

std::string functions_of(const Measured& measured, std::uint64_t bytes) {
  const heap::Site* const site = measured.site_of_size(bytes);
  if (site == nullptr) return "no such site";
  std::string names;
  for (const std::uint32_t index : heap::shown_stack(measured.profile, *site)) {
    const heap::Location& location = measured.profile.locations[index];
    if (location.module.starts_with(SUBJECTS_FOLDER))
      names += (names.empty() ? "" : " ") + heap::function_label(location);
  }
  return names;
}

std::string ptrace_refusal() {
  const RunningProgram target({"sleep", "60"});
  const pid_t tracer = fork();
  if (tracer == 0) _exit(ptrace(PTRACE_SEIZE, target.pid(), nullptr, nullptr) == 0 ? 0 : errno);
  int status = 0;
  waitpid(tracer, &status, 0);
  if (status == 0) return {};
  return std::string("ptrace is refused here: ") +
         (WIFEXITED(status) ? std::strerror(WEXITSTATUS(status)) : "by a signal");
}

}  // namespace thimble::testing
