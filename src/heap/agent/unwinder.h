// Call stacks in a process that must come to no harm, whatever its unwind tables say.
//
// The tables are found by glibc's _dl_find_object, which takes no lock and knows what is loaded at this very moment.
// A wrong table could still lead anywhere, so the kernel is asked about each page of the stack before it is read.
#pragma once

#include <cstdint>

#include "heap/core/call_stack.h"
#include "heap/core/lossy_cache.h"

namespace thimble::heap::agent {

using RuleCache = LossyCache<1 << 12>;

// Fills an empty stack from `innermost`, a return address, outwards. It ends early at a signal's frame.
void capture_stack(const void* innermost, RuleCache& rules, CallStack& stack);

}  // namespace thimble::heap::agent
