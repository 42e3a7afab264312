// Exact call stacks at a few nanoseconds a frame, with or without frame pointers. All zeroes is ready for use.
//
// libgcc finds the unwind tables and walks any stack with an unusual frame; the rest is a cache of FrameRules.
// libunwind has such a cache too, but keeps a pipe open in the program and uses it even after the program has closed
// and reused the descriptors.
#pragma once

#include <atomic>
#include <bit>
#include <iterator>

#include "heap/core/call_stack.h"
#include "heap/core/lossy_cache.h"
#include "heap/unwind/frame_rule.h"
#include "heap/unwind/registers.h"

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
  // Leaves out the hooks' own frames.
  struct Collector {
    std::uintptr_t innermost;
    CallStack& stack;

    // False when full.
    bool add(std::uintptr_t return_address) const {
      if (stack.depth > 0 || return_address == innermost) stack.push(return_address);
      return stack.depth < CallStack::kDeepest;
    }
  };

  static void walk_with_libgcc(Collector collector);
  bool walk_with_rules(std::uintptr_t innermost, CallStack& stack);
  std::uint64_t packed_rule_at(std::uintptr_t return_address);

  std::atomic<int> unloading_;
  // By stack pointer, which is known sooner than the return address: most frames are where they were the last time, and
  // the processor can run ahead on that guess.
  CacheEntry last_seen_[4096];
  LossyCache<1 << 14> rules_;
};

// These two are inlined, as each frame of ours would be one more to walk.
[[gnu::always_inline]] inline void Unwinder::capture(const void* innermost, CallStack& stack) {
  const auto first = reinterpret_cast<std::uintptr_t>(innermost);
  if (unloading() || !walk_with_rules(first, stack)) walk_with_libgcc({first, stack});
  if (stack.depth == 0) stack.push(first);
}

// False on meeting a frame that has no simple rule. Nothing that it reads overlaps the stack that it writes.
[[gnu::always_inline]] inline bool Unwinder::walk_with_rules(std::uintptr_t innermost, CallStack& __restrict stack) {
  const Collector collector = {innermost, stack};
  for (Registers frame = current_registers();;) {
    CacheEntry& guess = last_seen_[(frame.stack_pointer >> 4 ^ frame.stack_pointer >> 16) % std::size(last_seen_)];
    CacheEntry::Pair known = guess.get();
    if (known.key != frame.address) [[unlikely]] {
      known = {frame.address, packed_rule_at(frame.address)};
      guess.set(known);
    }
    const auto rule = std::bit_cast<FrameRule>(known.value);
    if (rule.kind >= FrameRule::kOutermost) return rule.kind != FrameRule::kComplex;
    const std::uintptr_t base = rule.kind == FrameRule::kFromStackPointer ? frame.stack_pointer : frame.frame_pointer;
    const std::uintptr_t top = base + rule.frame_offset;
    if (top <= frame.stack_pointer) return true;  // The stack was switched, or the table is wrong.
    frame.stack_pointer = top;
    frame.address = without_signature(word_at(top - rule.return_address_offset));
    if (rule.frame_pointer_offset != 0) frame.frame_pointer = word_at(top - rule.frame_pointer_offset);
    if (frame.address == 0 || !collector.add(frame.address)) return true;
  }
}

}  // namespace thimble::heap
