#include "elf/range_set.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace thimble::elf {

Range pages_of(Range range, std::uint64_t page_bytes) {
  if (range.begin >= range.end) return {};
  return {range.begin / page_bytes * page_bytes, checked_add(range.end, page_bytes - 1) / page_bytes * page_bytes};
}

void RangeSet::add(Range range) {
  if (range.begin >= range.end) return;
  if (ranges_.empty() || ranges_.back().end < range.begin) return ranges_.push_back(range);
  const auto first = ranges_.back().begin <= range.begin
                         ? ranges_.end() - 1
                         : std::ranges::lower_bound(ranges_, range.begin, {}, &Range::end);
  auto last = first;
  for (; last != ranges_.end() && last->begin <= range.end; ++last) {
    range = {std::min(range.begin, last->begin), std::max(range.end, last->end)};
  }
  ranges_.insert(ranges_.erase(first, last), range);
}

void RangeSet::add(const RangeSet& other) {
  for (const Range range : other.ranges_) add(range);
}

RangeSet RangeSet::without(const RangeSet& other) const {
  RangeSet rest;
  for (Range range : ranges_) {
    auto cut = std::ranges::upper_bound(other.ranges_, range.begin, {}, &Range::end);
    for (; cut != other.ranges_.end() && cut->begin < range.end; ++cut) {
      rest.add({range.begin, cut->begin});
      range.begin = cut->end;
    }
    rest.add(range);
  }
  return rest;
}

std::uint64_t RangeSet::size() const {
  std::uint64_t sum = 0;
  for (const Range range : ranges_) sum += range.size();
  return sum;
}

std::uint64_t RangeSet::size_within(Range range) const {
  std::uint64_t sum = 0;
  auto part = std::ranges::upper_bound(ranges_, range.begin, {}, &Range::end);
  for (; part != ranges_.end() && part->begin < range.end; ++part) {
    sum += std::min(part->end, range.end) - std::max(part->begin, range.begin);
  }
  return sum;
}

}  // namespace thimble::elf
