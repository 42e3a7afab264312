// The command's processes, as their parent sees them. Orphans become our children, so a daemon cannot slip away.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <optional>
#include <set>

namespace thimble::heap {

// While it exists, signals wait for its functions instead of ending thimble. Threads started meanwhile inherit that.
class Children {
 public:
  Children();
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;
  ~Children();

  // For the child, before exec.
  void restore_signals() const;

  // Those that this process had before: a shell may have left it some.
  const std::set<pid_t>& strangers() const { return strangers_; }

  // Passes signals on to `command` meanwhile. Returns its wait status.
  int wait_for(pid_t command);
  // False if some still run after `most_ns`, or at a signal that asks thimble to end.
  bool wait_for_the_rest(std::optional<std::uint64_t> most_ns);

  // The highest of any one process that has ended and been waited for, by whomever; or 0 if that is within what it
  // took over from thimble itself.
  std::uint64_t peak_rss_bytes() const { return peak_rss_bytes_ > own_rss_bytes_ ? peak_rss_bytes_ : 0; }

 private:
  // False if no child of the command's is left.
  bool reap();

  sigset_t held_{};
  sigset_t old_mask_{};
  void (*old_child_action_)(int);
  std::set<pid_t> strangers_;
  pid_t command_ = 0;
  std::optional<int> status_;
  std::uint64_t own_rss_bytes_ = 0;
  std::uint64_t peak_rss_bytes_ = 0;
};

}  // namespace thimble::heap
