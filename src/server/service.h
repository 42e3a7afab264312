// What the protocols share: the queue, the room for waiting pictures, and the count of what they did.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "server/intake/jobs.h"
#include "server/options.h"
#include "tasks/gpu_use.h"
#include "tasks/picture_task.h"

namespace thimble::server {

// Logs some of the refusals, because Frigate shows its side of them only when debugging. Safe for many threads.
class Journal {
 public:
  explicit Journal(const Options& options) : options_(options) {}

  std::uint64_t answered() const { return answered_; }
  std::uint64_t refused() const { return refused_; }

  void add_answer() { ++answered_; }
  void add_refusal(std::string_view what, std::string_view reason) {
    ++refused_;
    const std::lock_guard lock(mutex_);
    // So that no client can flood the log.
    if (last_logged_ && Clock::now() - *last_logged_ < kQuietTime) return;
    last_logged_ = Clock::now();
    options_.warn(format("refused {}: {}", what, reason));
  }

 private:
  static constexpr std::chrono::seconds kQuietTime{10};

  const Options& options_;
  std::atomic<std::uint64_t> answered_ = 0;
  std::atomic<std::uint64_t> refused_ = 0;
  std::mutex mutex_;
  std::optional<Clock::time_point> last_logged_;
};

// What the workers have on a GPU, each as of its last job. Safe for many threads.
class GpuBoard {
 public:
  struct Entry {
    tasks::GpuUse use;
    tasks::BatchTally tally;
  };

  void post(std::size_t worker, Entry entry) {
    const std::lock_guard lock(mutex_);
    if (worker >= entries_.size()) entries_.resize(worker + 1);
    entries_[worker] = std::move(entry);
  }

  Entry total() const {
    const std::lock_guard lock(mutex_);
    Entry sum;
    for (const Entry& entry : entries_) {
      sum.use.add(entry.use);
      sum.tally += entry.tally;
    }
    return sum;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
};

struct Service {
  const Options& options;
  const Catalogue& catalogue;
  const std::size_t budget_bytes;      // Of the process. 0 for none.
  const std::size_t gpu_budget_bytes;  // Likewise of what it allocates on a GPU.
  SpoolSpace space;
  JobQueue queue{options.queue_length};
  Journal journal{options};
  GpuBoard gpu;
};

}  // namespace thimble::server
