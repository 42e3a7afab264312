#include "subjects.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <cerrno>
#include <cstring>

namespace thimble::testing {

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
