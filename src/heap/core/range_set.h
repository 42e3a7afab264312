// The address ranges that were mapped anonymously. munmap() may release part of a mapping, or several at once, so only
// ranges can tell how much it released. All zeroes is an empty set. The caller locks.
#pragma once

#include <cstddef>
#include <cstdint>

#include "heap/core/table_pages.h"

namespace thimble::heap {

class RangeSet {
 public:
  // The range overlaps nothing in the set. False if there is no memory for it.
  bool add(std::uintptr_t begin, std::uintptr_t end, TablePages& pages);
  // Returns how many of these bytes were in the set.
  std::uint64_t remove(std::uintptr_t begin, std::uintptr_t end, TablePages& pages);
  void clear(TablePages& pages);

 private:
  struct Range {
    std::uintptr_t begin;
    std::uintptr_t end;
  };

  std::size_t first_ending_after(std::uintptr_t address) const;
  bool insert(std::size_t index, Range range, TablePages& pages);

  Range* ranges_;  // Sorted.
  std::size_t count_;
  std::size_t capacity_;
};

}  // namespace thimble::heap
