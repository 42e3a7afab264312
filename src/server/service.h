// What the protocols share: the queue, the room for waiting pictures, and the count of what they did.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>

#include "server/intake/jobs.h"
#include "server/options.h"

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

struct Service {
  const Options& options;
  const Catalogue& catalogue;
  const std::size_t budget_bytes;
  SpoolSpace space;
  JobQueue queue{options.queue_length};
  Journal journal{options};
};

}  // namespace thimble::server
