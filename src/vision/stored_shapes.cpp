#include "vision/stored_shapes.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"

namespace thimble::vision {

StoredShapes::StoredShapes(std::size_t objects, std::vector<KeyPoint> key_points, std::vector<Point> corners,
                           const std::vector<Mask>& masks)
    : key_point_count_(objects > 0 ? static_cast<int>(key_points.size() / objects) : 0),
      key_points_(std::move(key_points)),
      corners_(std::move(corners)) {
  if (key_points_.size() != objects * key_point_count_ || (!corners_.empty() && corners_.size() != 4 * objects) ||
      (!masks.empty() && masks.size() != objects)) {
    fail("the shapes are not those of {} objects", objects);
  }
  for (const Mask& mask : masks) {
    Runs& runs = masks_.emplace_back(Runs{{mask.width, mask.height}, {mask.counts.begin(), mask.counts.end()}});
    std::partial_sum(runs.ends.begin(), runs.ends.end(), runs.ends.begin());
    if (mask.height < 1 || runs.ends.empty() || runs.ends.back() != std::int64_t{mask.width} * mask.height)
      fail("a mask's runs do not add up to its size of {} x {}", mask.width, mask.height);
  }
}

Shapes::Kind StoredShapes::kind() const {
  if (!masks_.empty()) return Kind::mask;
  if (!corners_.empty()) return Kind::angle;
  return key_points_.empty() ? Kind::none : Kind::key_points;
}

KeyPoint StoredShapes::key_point(std::size_t object, int point) const {
  return key_points_.at(object * key_point_count_ + point);
}

std::array<Point, 4> StoredShapes::corners(std::size_t object) const {
  const std::size_t first = 4 * object;
  return {corners_.at(first), corners_.at(first + 1), corners_.at(first + 2), corners_.at(first + 3)};
}

// A run that is inside covers row y in a range of columns, which for most runs is one column or none.
void StoredShapes::scan_mask_row(std::size_t object, int y, TakeSpan take) const {
  const auto& [size, ends] = masks_.at(object);
  if (y < 0 || y >= size.height) return;
  const auto column_from = [&, height = size.height](std::int64_t position) {
    return static_cast<int>((position - y + height - 1) / height);
  };
  int begin = 0;
  int end = 0;
  for (std::size_t run = 1; run < ends.size(); run += 2) {
    const int from = column_from(ends[run - 1]);
    const int to = column_from(ends[run]);
    if (from == to) continue;
    if (from != end && begin != end) take(begin, end);
    if (from != end) begin = from;
    end = to;
  }
  if (begin != end) take(begin, end);
}

}  // namespace thimble::vision
