#pragma once

namespace thimble::heap {

// What the hooks report besides ordinary allocations and frees.
enum class Event {
  kFailedAllocation,
  kUnknownFree,  // Of a block whose allocation was not seen; with the allocator's own figure for its size, or 0.
  kMissedFree,   // A live block's address was handed out again.
  kLost,         // Something happened that could not be counted.
  kMap,          // Of anonymous memory. These two never come from two threads at once.
  kUnmap,
  kReleasing,  // Pages are about to be unmapped. No lock is held.
};

}  // namespace thimble::heap
