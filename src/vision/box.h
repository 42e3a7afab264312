// An upright rectangle by its edges, in pixels of whichever picture its owner names.
#pragma once

#include <algorithm>

namespace thimble::vision {

struct Box {
  float x1 = 0;
  float y1 = 0;
  float x2 = 0;
  float y2 = 0;

  float width() const { return x2 - x1; }
  float height() const { return y2 - y1; }
  float area() const { return width() * height(); }

  bool operator==(const Box&) const = default;
};

inline float shared_area(const Box& a, const Box& b) noexcept {
  const float width = std::min(a.x2, b.x2) - std::max(a.x1, b.x1);
  const float height = std::min(a.y2, b.y2) - std::max(a.y1, b.y1);
  return width <= 0 || height <= 0 ? 0 : width * height;
}

// 0 if either box is empty.
inline float intersection_over_union(const Box& a, const Box& b) noexcept {
  const float intersection = shared_area(a, b);
  if (intersection == 0) return 0;
  // Rounding must not take two equal boxes above a threshold of 1.
  return std::min(intersection / (a.area() + b.area() - intersection), 1.0F);
}

}  // namespace thimble::vision
