// The address ranges that the program has mapped. munmap() may release part of a mapping, or several at once, so only
// ranges can tell how much it released, and whose. All zeroes is an empty set. The caller locks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "heap/core/table_pages.h"

namespace thimble::heap {

struct MappingTag {
  std::uint32_t site;
  std::uint32_t name : 31;  // An offset into the record's text, plus 1; or 0.
  std::uint32_t is_file : 1;

  bool operator==(const MappingTag&) const = default;
};

struct MappedRange {
  std::uintptr_t begin;
  std::uintptr_t end;
  MappingTag tag;
};

class RangeSet {
 public:
  // How a set starts, for the watcher, which reads it from outside.
  struct Table {
    MappedRange* ranges;  // Sorted.
    std::size_t count;
  };

  // The range overlaps nothing in the set. False if there is no memory for it.
  bool add(MappedRange range, TablePages& pages);
  // What the set has from `begin` to `end`. Ranges across either are cut there, unless there is no memory for that.
  std::span<MappedRange> isolate(std::uintptr_t begin, std::uintptr_t end, TablePages& pages);
  // Takes what isolate() has just returned.
  void erase(std::span<const MappedRange> ranges);
  void clear(TablePages& pages);

 private:
  std::size_t first_ending_after(std::uintptr_t address) const;
  void cut_at(std::uintptr_t address, TablePages& pages);
  bool insert(std::size_t index, MappedRange range, TablePages& pages);

  Table table_;
  std::size_t capacity_;
};

}  // namespace thimble::heap
