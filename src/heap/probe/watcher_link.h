// The process's end of the Board: it stands still for the watcher when its resident set is about to leave a new peak.
// After start() this calls only getrusage and futex, so it suits signal handlers.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "heap/core/record_layout.h"
#include "heap/probe/record_folder.h"

namespace thimble::heap {

// All zeroes is a link to nobody.
class WatcherLink {
 public:
  // Without `may_ask`, the process is only made known to the watcher.
  void start(const Settings& settings, record::Header& header, std::size_t page_bytes, bool may_ask);

  // The process is about to give back up to `bytes`.
  void before_release(std::uint64_t bytes);
  // Waits until the watcher has looked, or is found to be gone.
  void ask();

 private:
  record::Header* header_;
  std::size_t page_bytes_;
  std::uint64_t inherited_peak_bytes_;
  // Threads may lose each other's changes to these, which only shifts a look.
  std::atomic<std::uint64_t> unchecked_bytes_;
  std::atomic<std::uint64_t> released_bytes_;  // Since the peak last rose.
  std::atomic<std::uint64_t> checked_peak_bytes_;
  std::atomic<std::uint64_t> faults_when_asked_;
};

}  // namespace thimble::heap
