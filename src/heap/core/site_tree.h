// Gives each call stack its row in the record. A stack seen lately is found by its hash alone, with no lock; any other
// is walked into the record's tree of frames. All zeroes is an empty tree.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "heap/core/lossy_cache.h"
#include "heap/core/record_layout.h"
#include "heap/core/spin_lock.h"

namespace thimble::heap {

class SiteTree {
 public:
  using Stack = std::span<const std::uintptr_t>;  // Return addresses, innermost first.

  static constexpr std::uint32_t kUnknown = 0xffffffff;

  static std::uint64_t hash_of(Stack stack) {
    std::uint64_t hash = stack.size();
    for (const std::uintptr_t address : stack) {
      hash = (hash ^ address) * 0xff51afd7ed558ccd;
      hash ^= hash >> 32;
    }
    return hash | 1;
  }

  // The site, or kUnknown.
  std::uint32_t find(std::uint64_t hash) const { return static_cast<std::uint32_t>(recent_.find(hash)) - 1; }

  // `modules` has an item for each frame. Returns 0, the overflow row, if the record is full.
  std::uint32_t add(record::Header& header, std::uint64_t hash, Stack stack, const std::uint32_t* modules,
                    std::size_t page_bytes);

  // Call when addresses may have come to mean other code.
  void forget_hashes() { recent_.clear(); }
  // No other thread may be using the tree.
  void clear(const record::Header& header);

 private:
  // What the writer needs to know about a frame and a reader does not.
  struct Links {
    std::uint32_t first_callee;
    std::uint32_t next_sibling;
    std::uint32_t site;
  };

  std::uint32_t add_locked(record::Header& header, Stack stack, const std::uint32_t* modules, std::size_t page_bytes);
  std::uint32_t frame_for(record::Header& header, const record::Frame& wanted, std::size_t page_bytes);

  SpinLock lock_;
  Links* links_;
  LossyCache<13> recent_;
};

}  // namespace thimble::heap
