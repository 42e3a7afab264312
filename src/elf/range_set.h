// Sets of addresses as ranges, so that a gigabyte of .bss costs no more to describe than a page.
#pragma once

#include <cstdint>
#include <vector>

namespace thimble::elf {

// Half-open.
struct Range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  std::uint64_t size() const { return end - begin; }
  bool contains(std::uint64_t address) const { return address >= begin && address < end; }
  bool overlaps(Range other) const { return begin < other.end && other.begin < end; }
  bool operator==(const Range&) const = default;
};

// The whole pages that `range` touches.
Range pages_of(Range range, std::uint64_t page_bytes);

class RangeSet {
 public:
  // Takes constant time when ranges come in order.
  void add(Range range);
  void add(const RangeSet& other);
  RangeSet without(const RangeSet& other) const;

  // In order, and no two touch.
  const std::vector<Range>& ranges() const { return ranges_; }
  std::uint64_t size() const;
  std::uint64_t size_within(Range range) const;

 private:
  std::vector<Range> ranges_;
};

}  // namespace thimble::elf
