#include "heap/attach/paused_threads.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <optional>

#include "base/error.h"
#include "heap/proc/proc_files.h"

namespace thimble::heap {
namespace {

#if defined(__x86_64__)

constexpr bool kWordsCanTear = true;

// The thread may have just entered one of the calls that signal(7) lists as failing with EINTR after any stop. This has
// the kernel make the call again, unless a handler is about to run.
void undo_interruption(pid_t thread) {
  constexpr long kRestartUnlessHandled = -514;  // ERESTARTNOHAND
  constexpr long kEpollPwait2 = 441;
  constexpr long kCalls[] = {SYS_epoll_wait, SYS_epoll_pwait,  kEpollPwait2, SYS_rt_sigtimedwait, SYS_semop,
                             SYS_semtimedop, SYS_io_getevents, SYS_accept,   SYS_accept4,         SYS_recvfrom,
                             SYS_recvmsg,    SYS_recvmmsg,     SYS_sendto,   SYS_sendmsg,         SYS_sendmmsg,
                             SYS_read,       SYS_readv,        SYS_write,    SYS_writev};
  user_regs_struct registers{};
  if (ptrace(PTRACE_GETREGS, thread, nullptr, &registers) != 0 || static_cast<long>(registers.rax) != -EINTR) return;
  if (std::find(std::begin(kCalls), std::end(kCalls), static_cast<long>(registers.orig_rax)) == std::end(kCalls))
    return;
  ptrace(PTRACE_POKEUSER, thread, offsetof(user_regs_struct, rax), kRestartUnlessHandled);
}

#else

constexpr bool kWordsCanTear = false;

void undo_interruption(pid_t /*thread*/) {}

#endif

// Returns the signal that the thread stopped with, if any, or nothing if it ended. The stop is not consumed: that way
// the kernel still delivers the signal if thimble dies.
std::optional<int> wait_for_stop(pid_t pid, pid_t thread) {
  for (;; usleep(50)) {
    siginfo_t event{};
    if (waitid(P_PID, thread, &event, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) != 0) return std::nullopt;
    if (event.si_pid != 0 && event.si_code == CLD_TRAPPED) return event.si_status >> 8 == 0 ? event.si_status : 0;
    // A main thread that ends before the others is not reported.
    if (event.si_pid != 0 || state_of(pid, thread) == 'Z') {
      waitpid(thread, nullptr, WNOHANG | __WALL);
      return std::nullopt;
    }
  }
}

}  // namespace

PausedThreads::PausedThreads(pid_t pid) {
  // A thread may wake or start another while the first ones stop.
  constexpr int kMostRounds = 16;
  try {
    for (int round = 0; kWordsCanTear && round < kMostRounds && pause_running(pid); ++round) {
    }
  } catch (...) {
    release();
    throw;
  }
}

// False if none was running.
bool PausedThreads::pause_running(pid_t pid) {
  std::vector<pid_t> seized;
  pid_t refused = 0;
  for (const pid_t thread : threads_of(pid)) {
    if (state_of(pid, thread) != 'R') continue;
    if (ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) == 0) {
      ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
      seized.push_back(thread);
    } else if (errno != ESRCH && state_of(pid, thread) == 'R') {
      refused = thread;
    }
  }
  for (const pid_t thread : seized) {
    const std::optional<int> signal = wait_for_stop(pid, thread);
    if (!signal) continue;
    threads_.push_back({thread, *signal});
    undo_interruption(thread);
  }
  if (refused == 0) return !seized.empty();
  const std::uint64_t tracer = number_field_of(read_proc_file(pid, format("task/{}/status", refused)), "TracerPid");
  if (tracer != 0) fail("it is running under a debugger or tracer, process {}", tracer);
  fail("ptrace is refused here, as by a container's seccomp profile or a security module");
}

void PausedThreads::release() {
  for (const Thread& thread : threads_) {
    // It can only have been killed, and then its parent is told once we have been.
    if (ptrace(PTRACE_DETACH, thread.id, nullptr, thread.signal) != 0) waitpid(thread.id, nullptr, WNOHANG | __WALL);
  }
  threads_.clear();
}

}  // namespace thimble::heap
