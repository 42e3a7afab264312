// Exact call stacks at a few nanoseconds a frame, with or without frame pointers. All zeroes is ready for use.
//
// libgcc finds the unwind tables and walks any stack with an unusual frame; the rest is a cache of FrameRules.
// libunwind has such a cache too, but keeps a pipe open in the program and uses it even after the program has closed
// and reused the descriptors.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "heap/core/lossy_cache.h"

namespace thimble::heap {

class Unwinder {
 public:
  // Writes return addresses, from `innermost` outwards, and returns how many. There is at least one.
  std::size_t capture(const void* innermost, std::span<std::uintptr_t> out);

  // The same from libgcc alone, which takes about a hundred times as long.
  static std::size_t capture_slowly(const void* innermost, std::span<std::uintptr_t> out);

  // In between, an address may change its meaning at any moment, so nothing cached is trusted.
  void begin_unloading() { unloading_.fetch_add(1); }
  void end_unloading() {
    rules_.clear();
    unloading_.fetch_sub(1);
  }
  bool unloading() const { return unloading_.load(std::memory_order_acquire) != 0; }

 private:
  std::atomic<int> unloading_;
  LossyCache<12> rules_;
};

}  // namespace thimble::heap
