// Exact call stacks at a few nanoseconds a frame, with or without frame pointers. All zeroes is ready for use.
//
// libgcc finds the unwind tables and walks any stack with an unusual frame; the rest is a cache of FrameRules,
// and the Trail of the walk before.
// libunwind has such a cache too, but keeps a pipe open in the program and uses it even after the program has closed
// and reused the descriptors.
#pragma once

#include <atomic>
#include <bit>
#include <iterator>
#include <utility>

#include "heap/core/call_stack.h"
#include "heap/core/lossy_cache.h"
#include "heap/core/spin_lock.h"
#include "heap/probe/trail.h"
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
    unloadings_.fetch_add(1);
    for (CacheEntry& entry : last_seen_) entry.set({});
    unloading_.fetch_sub(1);
  }
  bool unloading() const { return unloading_.load(std::memory_order_acquire) != 0; }

 private:
  struct alignas(64) SharedTrail {
    std::atomic<bool> is_taken;
    std::uint32_t unloadings;  // When it was last walked.
    Trail trail;
  };

  SharedTrail* take_trail();
  static void walk_with_libgcc(std::uintptr_t innermost, CallStack& stack);
  bool walk_with_rules(std::uintptr_t innermost, Trail& trail, CallStack& stack);
  std::uint64_t packed_rule_at(std::uintptr_t return_address);

  std::atomic<int> unloading_;
  std::atomic<std::uint32_t> unloadings_;
  // By stack pointer, which is known sooner than the return address: most frames are where they were the last time, and
  // the processor can run ahead on that guess.
  CacheEntry last_seen_[4096];
  LossyCache<1 << 14> rules_;
  SharedTrail trails_[128];
};

// A thread keeps to the one that it had last, until it finds that taken. Null if all are.
inline Unwinder::SharedTrail* Unwinder::take_trail() {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local std::uint32_t mine = 0;
  if (THIMBLE_HAS_ONE_THREAD) return &trails_[0];
  for (std::size_t tried = 0; tried < std::size(trails_); ++tried, mine = (mine + 1) % std::size(trails_)) {
    if (!trails_[mine].is_taken.exchange(true, std::memory_order_acquire)) return &trails_[mine];
  }
  return nullptr;
}

// These two are inlined, as each frame of ours would be one more to walk.
[[gnu::always_inline]] inline void Unwinder::capture(const void* innermost, CallStack& stack) {
  const auto first = reinterpret_cast<std::uintptr_t>(innermost);
  const std::uint32_t unloadings = unloadings_.load(std::memory_order_acquire);
  SharedTrail* const shared = unloading() ? nullptr : take_trail();
  bool is_walked = false;
  if (shared != nullptr) {
    if (std::exchange(shared->unloadings, unloadings) != unloadings) shared->trail.clear();
    is_walked = walk_with_rules(first, shared->trail, stack);
    shared->is_taken.store(false, std::memory_order_release);
  }
  if (!is_walked) walk_with_libgcc(first, stack);
  if (stack.depth == 0) stack.push(first);
}

// False on meeting a frame that has no simple rule. Nothing that it reads overlaps the stack that it writes.
[[gnu::always_inline]] inline bool Unwinder::walk_with_rules(std::uintptr_t innermost, Trail& trail,
                                                             CallStack& __restrict stack) {
  Trail::Walk walk(trail, stack);
  for (Registers frame = current_registers();;) {
    CacheEntry& guess = last_seen_[(frame.stack_pointer >> 4 ^ frame.stack_pointer >> 16) % std::size(last_seen_)];
    CacheEntry::Pair known = guess.get();
    if (known.key != frame.address) [[unlikely]] {
      known = {frame.address, packed_rule_at(frame.address)};
      guess.set(known);
    }
    const auto rule = std::bit_cast<FrameRule>(known.value);
    if (rule.kind >= FrameRule::kOutermost) {
      if (rule.kind == FrameRule::kComplex) return false;
      walk.end(true);
      return true;
    }
    std::uintptr_t top = frame.stack_pointer + rule.frame_offset;
    if (rule.kind == FrameRule::kFromFramePointer) {
      top = frame.frame_pointer + rule.frame_offset;
      walk.note_frame_pointer();
    }
    if (top <= frame.stack_pointer) break;  // The stack was switched, or the table is wrong.
    const std::uintptr_t slot = top - rule.return_address_offset;
    frame.stack_pointer = top;
    frame.address = without_signature(word_at(slot));
    if (rule.frame_pointer_offset != 0) frame.frame_pointer = word_at(top - rule.frame_pointer_offset);
    if (frame.address == 0) break;
    // The hooks' own frames are left out.
    if ((walk.has_begun() || frame.address == innermost) && walk.add(frame, slot)) return true;
  }
  walk.end(false);
  return true;
}

}  // namespace thimble::heap
