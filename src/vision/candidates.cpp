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

CandidateList::CandidateList(std::size_t capacity, std::size_t extra_fields)
    : capacity_(capacity), extra_fields_(extra_fields) {
  THIMBLE_CHECK(capacity > 0);
  items_.reserve(capacity);
  extras_.reserve(capacity * extra_fields);
}

void CandidateList::add(Candidate candidate, const float* extras, std::ptrdiff_t step) noexcept {
  THIMBLE_DEBUG_CHECK(extras != nullptr || extra_fields_ == 0);
  const auto fields = static_cast<std::ptrdiff_t>(extra_fields_);
  if (!is_finite(candidate)) return;
  for (std::ptrdiff_t i = 0; i < fields; ++i) {
    if (!std::isfinite(extras[i * step])) return;
  }
  if (items_.size() < capacity_) {
    candidate.slot = fields > 0 ? static_cast<std::int32_t>(items_.size()) : 0;
    items_.push_back(candidate);
    extras_.resize(items_.size() * extra_fields_);
  } else {
    if (!is_heap_) std::make_heap(items_.begin(), items_.end(), kBetter);
    is_heap_ = true;
    if (!is_better(candidate, items_.front())) return;
    std::pop_heap(items_.begin(), items_.end(), kBetter);
    candidate.slot = items_.back().slot;
    items_.back() = candidate;
    std::push_heap(items_.begin(), items_.end(), kBetter);
  }
  for (std::ptrdiff_t i = 0; i < fields; ++i) extras_[candidate.slot * fields + i] = extras[i * step];
}

void CandidateList::clear() noexcept {
  items_.clear();
  extras_.clear();
  is_heap_ = false;
}

std::span<Candidate> CandidateList::sorted() noexcept {
  std::sort(items_.begin(), items_.end(), kBetter);
  is_heap_ = false;
  return items_;
}

}  // namespace thimble::vision
