#include "graph/shape.h"

#include "base/arithmetic.h"

namespace thimble::graph {

Shape::Shape(std::span<const std::int64_t> extents) {
  for (const std::int64_t extent : extents) push_back(extent);
}

void Shape::push_back(std::int64_t extent) {
  if (rank_ == kMaxRank) fail("a tensor has more than {} axes, which is the limit", kMaxRank);
  (*this)[rank_++] = extent;
}

std::int64_t Shape::element_count() const {
  std::int64_t count = 1;
  for (const std::int64_t extent : *this) {
    if (extent < 0) fail("the shape {} has an axis of negative or unknown size", to_string());
    count = checked_multiply(count, extent);
  }
  return count;
}

std::string Shape::to_string() const {
  if (rank_ == 0) return "scalar";
  std::string text;
  for (const std::int64_t extent : *this) {
    if (!text.empty()) text += 'x';
    text += extent == kUnknown ? "?" : std::to_string(extent);
  }
  return text;
}

}  // namespace thimble::graph
