#include "heap/core/range_set.h"

namespace thimble::heap {

bool RangeSet::add(std::uintptr_t begin, std::uintptr_t end, TablePages& pages) {
  const std::size_t index = first_ending_after(begin);
  // The kernel hands out neighbouring addresses, so joining them keeps the set short.
  if (index < count_ && ranges_[index].begin == end) {
    ranges_[index].begin = begin;
  } else if (index > 0 && ranges_[index - 1].end == begin) {
    ranges_[index - 1].end = end;
  } else {
    return insert(index, {begin, end}, pages);
  }
  return true;
}

std::uint64_t RangeSet::remove(std::uintptr_t begin, std::uintptr_t end, TablePages& pages) {
  std::size_t first = first_ending_after(begin);
  std::uint64_t removed = 0;
  if (first < count_ && ranges_[first].begin < begin) {
    const std::uintptr_t old_end = ranges_[first].end;
    ranges_[first++].end = begin;
    if (old_end > end && insert(first, {end, old_end}, pages)) return end - begin;
    removed = old_end - begin;
  }
  std::size_t last = first;
  for (; last < count_ && ranges_[last].end <= end; ++last) removed += ranges_[last].end - ranges_[last].begin;
  if (last < count_ && ranges_[last].begin < end) {
    removed += end - ranges_[last].begin;
    ranges_[last].begin = end;
  }
  if (last > first) __builtin_memmove(ranges_ + first, ranges_ + last, (count_ - last) * sizeof(Range));
  count_ -= last - first;
  return removed;
}

void RangeSet::clear(TablePages& pages) {
  pages.give_back(ranges_, capacity_);
  *this = {};
}

std::size_t RangeSet::first_ending_after(std::uintptr_t address) const {
  std::size_t low = 0;
  for (std::size_t high = count_; low < high;) {
    const std::size_t middle = (low + high) / 2;
    if (ranges_[middle].end > address) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

bool RangeSet::insert(std::size_t index, Range range, TablePages& pages) {
  if (count_ == capacity_) {
    const std::size_t capacity = capacity_ == 0 ? 256 : 2 * capacity_;
    auto* ranges = pages.take<Range>(capacity);
    if (ranges == nullptr) return false;
    if (count_ > 0) __builtin_memcpy(ranges, ranges_, count_ * sizeof(Range));
    pages.give_back(ranges_, capacity_);
    ranges_ = ranges;
    capacity_ = capacity;
  }
  __builtin_memmove(ranges_ + index + 1, ranges_ + index, (count_ - index) * sizeof(Range));
  ranges_[index] = range;
  ++count_;
  return true;
}

}  // namespace thimble::heap
