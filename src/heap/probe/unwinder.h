// Exact call stacks at a few nanoseconds a frame, with or without frame pointers. All zeroes is ready for use.
//
// libgcc finds the unwind tables and walks any stack with an unusual frame; the rest is a cache of FrameRules.
// libunwind has such a cache too, but keeps a pipe open in the program and uses it even after the program has closed
// and reused the descriptors.
#pragma once

#include <atomic>

#include "heap/core/call_stack.h"
#include "heap/core/lossy_cache.h"

namespace thimble::heap {

class Unwinder {
 public:
  // Fills an empty stack from `innermost`, a return address, outwards. That one at least is there afterwards.
  void capture(const void* innermost, CallStack& stack);

  // In between, an address may change its meaning at any moment, so nothing cached is trusted.
  void begin_unloading() { unloading_.fetch_add(1); }
  void end_unloading() {
    rules_.clear();
    for (CacheEntry& entry : last_seen_) entry.set({});
    unloading_.fetch_sub(1);
  }
  bool unloading() const { return unloading_.load(std::memory_order_acquire) != 0; }

 private:
  bool walk_with_rules(std::uintptr_t innermost, CallStack& stack);
  std::uint64_t packed_rule_at(std::uintptr_t return_address);

  std::atomic<int> unloading_;
  // By stack pointer, which is known sooner than the return address: most frames are where they were the last time, and
  // the processor can run ahead on that guess.
  CacheEntry last_seen_[4096];
  LossyCache<1 << 14> rules_;
};

}  // namespace thimble::heap
