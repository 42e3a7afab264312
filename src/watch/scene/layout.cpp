#include "watch/scene/layout.h"

#include <algorithm>

namespace thimble::watch {

bool Polygon::contains(Point point) const {
  constexpr float kInset = 1e-4F;
  const float x = std::clamp(point.x, kInset, 1 - kInset);
  const float y = std::clamp(point.y, kInset, 1 - kInset);
  bool is_inside = false;
  for (std::size_t i = 0; i < corners.size(); ++i) {
    const Point a = corners[i];
    const Point b = corners[(i + 1) % corners.size()];
    if ((a.y > y) != (b.y > y) && x < a.x + (y - a.y) / (b.y - a.y) * (b.x - a.x)) is_inside = !is_inside;
  }
  return is_inside;
}

bool Layout::is_masked(Point point) const {
  return std::ranges::any_of(masks, [&](const Polygon& mask) { return mask.contains(point); });
}

// A line can be come upon from anywhere.
bool Layout::is_watched(Point point) const {
  const auto holds = [&](const Zone& zone) { return zone.area.contains(point); };
  return !is_masked(point) && (zones.empty() || !lines.empty() || std::ranges::any_of(zones, holds));
}

}  // namespace thimble::watch
