#include "heap/core/range_set.h"

namespace thimble::heap {

bool RangeSet::add(MappedRange range, TablePages& pages) {
  auto& [ranges, count] = table_;
  const std::size_t index = first_ending_after(range.begin);
  // The kernel hands out neighbouring addresses, so joining them keeps the set short.
  if (index < count && ranges[index].begin == range.end && ranges[index].tag == range.tag) {
    ranges[index].begin = range.begin;
  } else if (index > 0 && ranges[index - 1].end == range.begin && ranges[index - 1].tag == range.tag) {
    ranges[index - 1].end = range.end;
  } else {
    return insert(index, range, pages);
  }
  return true;
}

std::span<MappedRange> RangeSet::isolate(std::uintptr_t begin, std::uintptr_t end, TablePages& pages) {
  cut_at(begin, pages);
  cut_at(end, pages);
  const std::size_t first = first_ending_after(begin);
  return {table_.ranges + first, first_ending_after(end) - first};
}

void RangeSet::erase(std::span<const MappedRange> ranges) {
  if (ranges.empty()) return;
  MappedRange* const first = table_.ranges + (ranges.data() - table_.ranges);
  table_.count -= ranges.size();
  __builtin_memmove(first, first + ranges.size(), (table_.ranges + table_.count - first) * sizeof(MappedRange));
}

void RangeSet::clear(TablePages& pages) {
  pages.give_back(table_.ranges, capacity_);
  *this = {};
}

std::size_t RangeSet::first_ending_after(std::uintptr_t address) const {
  std::size_t low = 0;
  for (std::size_t high = table_.count; low < high;) {
    const std::size_t middle = (low + high) / 2;
    if (table_.ranges[middle].end > address) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

void RangeSet::cut_at(std::uintptr_t address, TablePages& pages) {
  const std::size_t index = first_ending_after(address);
  if (index == table_.count || table_.ranges[index].begin >= address) return;
  const MappedRange whole = table_.ranges[index];
  if (insert(index + 1, {address, whole.end, whole.tag}, pages)) table_.ranges[index].end = address;
}

bool RangeSet::insert(std::size_t index, MappedRange range, TablePages& pages) {
  auto& [ranges, count] = table_;
  if (count == capacity_) {
    const std::size_t capacity = capacity_ == 0 ? 128 : 2 * capacity_;
    auto* const larger = pages.take<MappedRange>(capacity);
    if (larger == nullptr) return false;
    if (count > 0) __builtin_memcpy(larger, ranges, count * sizeof(MappedRange));
    pages.give_back(ranges, capacity_);
    ranges = larger;
    capacity_ = capacity;
  }
  __builtin_memmove(ranges + index + 1, ranges + index, (count - index) * sizeof(MappedRange));
  ranges[index] = range;
  ++count;
  return true;
}

}  // namespace thimble::heap
