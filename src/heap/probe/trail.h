// A thread's last stack. Most of the next is the same, and checking that is far cheaper than walking it.
//
// Each step of a walk has to wait for the one before. But if a walk comes to a frame of the trail, with the same return
// address at the same place, and no frame from there outwards depends on the frame pointer, then the trail says where
// every further return address lies. Those can be compared all at once. They are read in the order in which the walk
// would read them, and up to the first that differs, so any trail is safe for any thread.
#pragma once

#include <cstddef>
#include <cstdint>

#include "heap/core/call_stack.h"
#include "heap/unwind/registers.h"

namespace thimble::heap {

// All zeroes is an empty trail.
class Trail {
 public:
  // One walk. Its own frames are kept apart until it ends, as the trail runs from the outermost in.
  class Walk {
   public:
    Walk(Trail& trail, CallStack& stack) : trail_(trail), stack_(stack), reach_(trail.usable_) {}

    // Adds the frame whose return address was read from `slot`. True if the stack is then complete or full.
    [[gnu::always_inline]] bool add(const Registers& frame, std::uintptr_t slot) {
      while (reach_ > 0 && trail_.steps_[reach_ - 1].stack_pointer < frame.stack_pointer) --reach_;
      trail_.fresh_[count_] = {frame.stack_pointer, slot};
      stack_.addresses[count_++] = frame.address;
      const bool meets = reach_ > 0 && trail_.steps_[reach_ - 1].stack_pointer == frame.stack_pointer &&
                         trail_.steps_[reach_ - 1].address == frame.address;
      if (meets && count_ + reach_ - 1 <= CallStack::kDeepest && follow()) return true;
      if (count_ < CallStack::kDeepest) return false;
      end(false);
      return true;
    }

    bool has_begun() const { return count_ > 0; }
    // The frame added last is left by way of the frame pointer.
    void note_frame_pointer() { inner_count_ = count_; }
    // `is_whole` if the last frame has no caller, whatever the stack holds.
    void end(bool is_whole) { finish(0, is_whole); }

   private:
    [[gnu::always_inline]] bool follow() {
      std::uintptr_t* out = stack_.addresses + count_;
      for (std::size_t i = reach_ - 1; i-- > 0;) {
        const Step& step = trail_.steps_[i];
        if (without_signature(word_at(step.slot)) != step.address) {
          reach_ = i;
          return false;
        }
        *out++ = step.address;
      }
      finish(reach_ - 1, true);
      return true;
    }

    // Puts the fresh frames inside the trail's outermost `kept`.
    [[gnu::always_inline]] void finish(std::size_t kept, bool is_whole) {
      std::uint64_t hash = kept > 0 ? trail_.steps_[kept - 1].hash : CallStack::kSeed;
      Step* step = trail_.steps_ + kept;
      for (std::size_t i = count_; i-- > 0;) {
        hash = CallStack::mixed(hash, stack_.addresses[i]);
        *step++ = {trail_.fresh_[i].stack_pointer, stack_.addresses[i], trail_.fresh_[i].slot, hash};
      }
      stack_.depth = kept + count_;
      stack_.hash = hash;
      trail_.usable_ = is_whole ? stack_.depth - inner_count_ : 0;
    }

    Trail& trail_;
    CallStack& stack_;
    std::size_t reach_;  // The steps that may still be met.
    std::size_t count_ = 0;
    std::size_t inner_count_ = 0;
  };

  void clear() { usable_ = 0; }

 private:
  struct Step {
    std::uintptr_t stack_pointer;
    std::uintptr_t address;
    std::uintptr_t slot;
    std::uint64_t hash;  // Of the steps up to this one.
  };

  struct Place {
    std::uintptr_t stack_pointer;
    std::uintptr_t slot;
  };

  std::size_t usable_;
  Place fresh_[CallStack::kDeepest];
  Step steps_[CallStack::kDeepest];
};

}  // namespace thimble::heap
