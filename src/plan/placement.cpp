#include "plan/placement.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"

namespace thimble::plan {

std::size_t Placement::allocate(std::size_t bytes) {
  auto best = gaps_.end();
  for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
    if (gap->bytes < bytes || (best != gaps_.end() && gap->bytes >= best->bytes)) continue;
    best = gap;
    if (gap->bytes == bytes) break;
  }
  if (best == gaps_.end()) {
    const std::size_t offset = std::exchange(top_, checked_add(top_, bytes));
    extent_ = std::max(extent_, top_);
    return offset;
  }
  const std::size_t offset = best->offset;
  *best = {offset + bytes, best->bytes - bytes};
  if (best->bytes == 0) gaps_.erase(best);
  return offset;
}

void Placement::release(std::size_t offset, std::size_t bytes) {
  THIMBLE_DEBUG_CHECK(offset + bytes <= top_);
  auto gap = std::ranges::upper_bound(gaps_, offset, {}, &Gap::offset);
  if (gap != gaps_.begin() && (gap - 1)->offset + (gap - 1)->bytes == offset) {
    (--gap)->bytes += bytes;
  } else {
    gap = gaps_.insert(gap, {offset, bytes});
  }
  const auto next = gap + 1;
  if (next != gaps_.end() && next->offset == gap->offset + gap->bytes) {
    gap->bytes += next->bytes;
    gaps_.erase(next);
  } else if (gap->offset + gap->bytes == top_) {
    top_ = gap->offset;
    gaps_.pop_back();
  }
}

}  // namespace thimble::plan
