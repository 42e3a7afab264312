#include "vision/shapes.h"

#include <algorithm>

#include "base/error.h"
#include "vision/turned_box.h"

namespace thimble::vision {

void PredictedShapes::describe(std::span<const Candidate> kept, const Letterbox& letterbox,
                               const Prototypes& prototypes) {
  THIMBLE_CHECK(kept.empty() || (kind() == Kind::mask) == (prototypes.planes != nullptr));
  kept_ = kept;
  letterbox_ = letterbox;
  prototypes_ = prototypes;
}

std::span<const float> PredictedShapes::extras_of(std::size_t object, Kind expected) const {
  THIMBLE_CHECK(object < kept_.size() && kind() == expected);
  return candidates_.extras_of(kept_[object]);
}

Box PredictedShapes::box(std::size_t object) const {
  THIMBLE_CHECK(object < kept_.size());
  Box box = kept_[object];
  if (kind() == Kind::angle) {
    const std::array<Point, 4> corners = TurnedBox{box, extras_of(object, Kind::angle)[0]}.corners();
    const auto [left, right] = std::ranges::minmax(corners, {}, &Point::x);
    const auto [top, bottom] = std::ranges::minmax(corners, {}, &Point::y);
    box = {left.x, top.y, right.x, bottom.y};
  }
  return {letterbox_.source_x(box.x1), letterbox_.source_y(box.y1), letterbox_.source_x(box.x2),
          letterbox_.source_y(box.y2)};
}

MaskMaker PredictedShapes::mask(std::size_t object) const {
  return {prototypes_, extras_of(object, Kind::mask), letterbox_, box(object), scratch_};
}

Mask PredictedShapes::stored_mask(std::size_t object) const {
  if (kind() != Kind::mask) return {};
  Mask stored{letterbox_.source.width, letterbox_.source.height};
  mask(object).list_runs([&](std::uint32_t count) { stored.counts.push_back(count); });
  return stored;
}

std::vector<KeyPoint> PredictedShapes::key_points(std::size_t object) const {
  std::vector<KeyPoint> points(key_point_count());
  for (int point = 0; point < key_point_count(); ++point) points[point] = key_point(object, point);
  return points;
}

KeyPoint PredictedShapes::key_point(std::size_t object, int point) const {
  THIMBLE_CHECK(point >= 0 && point < key_point_count());
  const float* fields = &extras_of(object, Kind::key_points)[static_cast<std::size_t>(point) * fields_.per_point];
  return {letterbox_.source_x(fields[0]), letterbox_.source_y(fields[1]), key_points_have_scores() ? fields[2] : 1};
}

std::array<Point, 4> PredictedShapes::corners(std::size_t object) const {
  const float angle = extras_of(object, Kind::angle)[0];
  std::array<Point, 4> corners = TurnedBox{kept_[object], angle}.corners();
  for (auto& [x, y] : corners) {
    x = static_cast<float>((1.0 * x - letterbox_.left) / letterbox_.scale_x);
    y = static_cast<float>((1.0 * y - letterbox_.top) / letterbox_.scale_y);
  }
  return corners;
}

}  // namespace thimble::vision
