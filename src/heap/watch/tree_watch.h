// The watcher of `mem run`: a thread that follows the resident set of every process of the command.
//
// The kernel keeps a process's peak, but only until it ends, and never what the peak was made of. Looking every few
// milliseconds gives the timeline, and would miss a short peak. But a resident set falls only when the process frees,
// unmaps, calls exec or ends, and the probe sees all four. So at a new high it asks, and stands still while the watcher
// divides its pages among their owners. The cost is bounded, as each division must be higher by a share than the last.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <list>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "heap/probe/settings.h"
#include "heap/profile/growth.h"
#include "heap/watch/process_watch.h"

namespace thimble::heap {

class TreeWatch {
 public:
  // Sets up the board in the records' folder. `growth` may end beyond any run.
  TreeWatch(std::string folder, bool for_any_user, std::optional<Period> growth);
  TreeWatch(const TreeWatch&) = delete;
  TreeWatch& operator=(const TreeWatch&) = delete;
  ~TreeWatch();

  // Our children, but for `strangers`, are the command's processes.
  void start(std::set<pid_t> strangers);
  void stop();

  // After stop(): those of the period's two ends that were reached.
  const std::vector<Moment>& moments() const { return moments_; }

 private:
  void run();
  void admit_arrivals();
  void look(bool at_all);
  void combine();
  void take_moments();
  bool is_hurried() const;

  std::string folder_;
  std::optional<Period> growth_;
  Board* board_ = nullptr;
  std::uint64_t start_ns_ = 0;
  std::set<pid_t> strangers_;
  std::list<ProcessWatch> processes_;
  std::set<pid_t> descendants_;  // As last listed.
  std::uint64_t listed_ns_ = 0;
  std::uint32_t admitted_ = 0;
  std::uint64_t highest_divided_bytes_ = 0;
  std::uint64_t combined_peak_bytes_ = 0;
  std::uint64_t combined_sum_bytes_ = 0;  // The highest sum of resident sets whose sharing has been looked into.
  std::vector<Moment> moments_;
  std::atomic<bool> is_stopping_ = false;
  std::thread thread_;
};

}  // namespace thimble::heap
