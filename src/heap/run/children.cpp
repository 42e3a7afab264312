#include "heap/run/children.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/byte_size.h"
#include "heap/ledger/shares.h"
#include "heap/proc/proc_files.h"
#include "heap/profile/growth.h"

namespace thimble::heap {

Children::Children() {
  sigemptyset(&held_);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH}) {
    sigaddset(&held_, number);
  }
  sigprocmask(SIG_BLOCK, &held_, &old_mask_);
  old_child_action_ = std::signal(SIGCHLD, SIG_DFL);
  for (const pid_t child : children_of(getpid())) strangers_.insert(child);
  own_rss_bytes_ = bytes_of(read_proc_file_if_there(getpid(), "status"), "VmRSS");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

Children::~Children() {
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  // A Ctrl-C that ended the command must not cost the report too.
  for (const timespec no_wait{}; sigtimedwait(&held_, nullptr, &no_wait) > 0;) {
  }
  restore_signals();
}

void Children::restore_signals() const {
  std::signal(SIGCHLD, old_child_action_);
  sigprocmask(SIG_SETMASK, &old_mask_, nullptr);
}

int Children::wait_for(pid_t command) {
  for (command_ = command;;) {
    reap();
    if (status_) return *status_;
    siginfo_t received{};
    if (sigwaitinfo(&held_, &received) < 0 || received.si_signo == SIGCHLD) continue;
    // The terminal signals the whole process group, except for a hang-up, which goes to the session's leader.
    const bool from_terminal = received.si_code == SI_KERNEL && received.si_signo != SIGALRM;
    const bool only_to_us = !from_terminal || (received.si_signo == SIGHUP && getsid(0) == getpid());
    if (only_to_us && received.si_pid != command) kill(command, received.si_signo);
  }
}

bool Children::wait_for_the_rest(std::optional<std::uint64_t> most_ns) {
  constexpr timespec kPause = {0, 50'000'000};
  for (const std::uint64_t start_ns = monotonic_ns(); reap();) {
    if (most_ns && monotonic_ns() - start_ns >= *most_ns) return false;
    const int number = sigtimedwait(&held_, nullptr, &kPause);
    if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT) return !reap();
  }
  return true;
}

bool Children::reap() {
  for (;;) {
    int status = 0;
    rusage usage{};
    const pid_t ended = wait4(-1, &status, WNOHANG, &usage);
    if (ended < 0) return false;
    if (ended == 0) return strangers_.empty() || children_of(getpid()).size() > strangers_.size();
    if (strangers_.erase(ended) > 0) continue;
    if (ended == command_ && !status_) status_ = status;
    peak_rss_bytes_ = std::max(peak_rss_bytes_, usage.ru_maxrss * kKiB);
  }
}

}  // namespace thimble::heap
