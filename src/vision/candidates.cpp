#include "vision/candidates.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace thimble::vision {
namespace {

constexpr auto kBetter = [](const Candidate& a, const Candidate& b) { return is_better(a, b); };

bool is_finite(const Candidate& c) {
  return std::isfinite(c.score) && std::isfinite(c.x1) && std::isfinite(c.y1) && std::isfinite(c.x2) &&
         std::isfinite(c.y2);
}

}  // namespace

CandidateList::CandidateList(std::size_t capacity) : capacity_(capacity) {
  THIMBLE_CHECK(capacity > 0);
  items_.reserve(capacity);
}

void CandidateList::add(const Candidate& candidate) noexcept {
  if (!is_finite(candidate)) return;
  if (items_.size() < capacity_) {
    items_.push_back(candidate);
    return;
  }
  if (!is_heap_) std::make_heap(items_.begin(), items_.end(), kBetter);
  is_heap_ = true;
  if (!is_better(candidate, items_.front())) return;
  std::pop_heap(items_.begin(), items_.end(), kBetter);
  items_.back() = candidate;
  std::push_heap(items_.begin(), items_.end(), kBetter);
}

void CandidateList::clear() noexcept {
  items_.clear();
  is_heap_ = false;
}

std::span<Candidate> CandidateList::sorted() noexcept {
  std::sort(items_.begin(), items_.end(), kBetter);
  is_heap_ = false;
  return items_;
}

}  // namespace thimble::vision
