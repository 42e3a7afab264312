// How to get from one frame to its caller's, read from the unwind tables (.eh_frame) that exceptions use. At nearly
// every call the answer is three offsets, which fit in a word and can be cached.
#pragma once

#include <cstdint>

namespace thimble::heap {

struct FrameRule {
  // The frame's address (the CFA), which is the caller's stack pointer, is `frame_offset` above one of two registers.
  enum Kind : std::uint64_t {
    kFromStackPointer = 1,
    kFromFramePointer,
    kOutermost,    // Or without a table.
    kInterpreter,  // It runs a script, whose frames say more than those beyond it.
    kComplex,      // A signal frame, or a realigned stack: it takes a full unwinder.
  };

  Kind kind : 4;
  std::uint64_t frame_offset : 20;
  // Below the frame's address. The second is 0 if the function leaves the frame pointer alone.
  std::uint64_t return_address_offset : 20;
  std::uint64_t frame_pointer_offset : 20;
};

// The rule for the frame that will continue at `return_address`, from the entry (FDE) of the `function` that it is in.
FrameRule frame_rule_in(const void* description, std::uintptr_t function, std::uintptr_t return_address);

// The same from a module's sorted index of entries (.eh_frame_hdr).
FrameRule frame_rule_by_index(const void* index, std::uintptr_t return_address);

}  // namespace thimble::heap
