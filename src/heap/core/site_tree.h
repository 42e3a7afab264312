// Gives each call stack its row in the record. A stack seen before is found by its hash alone, with no lock; any other
// is walked into the record's tree of frames. All zeroes is an empty tree.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "heap/core/call_stack.h"
#include "heap/core/lossy_cache.h"
#include "heap/core/record_layout.h"
#include "heap/core/spin_lock.h"

namespace thimble::heap {

class SiteTree {
 public:
  static constexpr std::uint32_t kUnknown = 0xffffffff;

  // The site, or kUnknown.
  std::uint32_t find(const CallStack& stack) const {
    const Index* const index = index_.load(std::memory_order_acquire);
    return index == nullptr ? kUnknown : static_cast<std::uint32_t>(index->sites.find(stack.hash)) - 1;
  }

  // `modules` has an item for each frame. Returns 0, the overflow row, if the record is full.
  std::uint32_t add(record::Header& header, const CallStack& stack, const std::uint32_t* modules,
                    std::size_t page_bytes);

  // Call when addresses may have come to mean other code.
  void forget_hashes();
  // No other thread may be using the tree.
  void clear();

 private:
  // What the writer needs to know about a frame and a reader does not.
  struct Links {
    std::uint32_t first_callee;
    std::uint32_t next_sibling;
    std::uint32_t site;
  };

  // Mapped on first use, and resident only as far as it is used.
  struct Index {
    std::uint32_t last_path[CallStack::kCapacity];  // The frames of the stack added last, outermost first.
    LossyCache<1 << 17> sites;
    Links links[record::kMostFrames];
  };

  Index* index();
  static std::uint32_t walk(record::Header& header, Index& index, const CallStack& stack, const std::uint32_t* modules,
                            std::size_t page_bytes);
  static std::uint32_t frame_for(record::Header& header, Links* links, const record::Frame& wanted,
                                 std::size_t page_bytes);

  SpinLock lock_;
  std::atomic<Index*> index_;
};

}  // namespace thimble::heap
