#include "vision/shape_overlap.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "vision/turned_box.h"

namespace thimble::vision {
namespace {

// How far COCO's annotators stray at each of its 17 key points, as a share of the object's size.
constexpr double kCocoSpreads[] = {.026, .025, .025, .035, .035, .079, .079, .072, .072,
                                   .062, .062, .107, .107, .087, .087, .089, .089};
// The share of its box that a person covers, as Ultralytics takes it.
constexpr double kAreaOfBox = 0.53;

// The first pixel whose centre is at or beyond a position.
int first_pixel_centred_from(double position, int side) {
  return static_cast<int>(std::clamp(std::ceil(position - 0.5), 0.0, 1.0 * side));
}

void add_polygon(std::span<const Point> corners, Size picture, PixelRuns& runs) {
  if (corners.empty()) return;
  const auto [left, right] = std::ranges::minmax(corners, {}, &Point::x);
  std::vector<double> crossings;
  for (int x = first_pixel_centred_from(left.x, picture.width); x < first_pixel_centred_from(right.x, picture.width);
       ++x) {
    const double centre = x + 0.5;
    crossings.clear();
    Point from = corners.back();
    for (const Point to : corners) {
      if ((from.x <= centre) != (to.x <= centre))
        crossings.push_back(from.y + (centre - from.x) / (to.x - from.x) * (to.y - from.y));
      from = to;
    }
    std::ranges::sort(crossings);
    const std::int64_t top = std::int64_t{x} * picture.height;
    for (std::size_t i = 0; i + 1 < crossings.size(); i += 2)
      runs.push_back({top + first_pixel_centred_from(crossings[i], picture.height),
                      top + first_pixel_centred_from(crossings[i + 1], picture.height)});
  }
}

double area_of(const PixelRuns& runs) {
  std::int64_t pixels = 0;
  for (const auto [begin, end] : runs) pixels += end - begin;
  return static_cast<double>(pixels);
}

TurnedBox turned_box_of(std::span<const Point> corners) {
  THIMBLE_CHECK(corners.size() == 4);
  const float x = (corners[0].x + corners[1].x + corners[2].x + corners[3].x) / 4;
  const float y = (corners[0].y + corners[1].y + corners[2].y + corners[3].y) / 4;
  // The mean of two opposite sides, since a label's corners are rounded.
  const Point along{(corners[1].x - corners[0].x + corners[2].x - corners[3].x) / 2,
                    (corners[1].y - corners[0].y + corners[2].y - corners[3].y) / 2};
  const float width = std::hypot(along.x, along.y);
  const float height = std::hypot(corners[3].x - corners[0].x + corners[2].x - corners[1].x,
                                  corners[3].y - corners[0].y + corners[2].y - corners[1].y) /
                       2;
  return {{x - width / 2, y - height / 2, x + width / 2, y + height / 2}, std::atan2(along.y, along.x)};
}

}  // namespace

bool TrueShape::has(Shapes::Kind kind) const {
  if (kind == Shapes::Kind::mask) return !polygons.empty() || !mask.counts.empty();
  if (kind == Shapes::Kind::angle) return polygons.size() == 1 && polygons[0].size() == 4;
  return kind == Shapes::Kind::key_points && !key_points.empty();
}

PixelRuns runs_of(std::span<const std::uint32_t> counts) {
  PixelRuns runs;
  std::int64_t end = 0;
  for (std::size_t i = 0; i + 1 < counts.size(); i += 2) {
    const std::int64_t begin = end + counts[i];
    end = begin + counts[i + 1];
    runs.push_back({begin, end});
  }
  return runs;
}

PixelRuns runs_of(const TrueShape& shape, Size picture) {
  if (!shape.mask.counts.empty()) {
    if (Size{shape.mask.width, shape.mask.height} != picture) {
      fail("it is {} x {}, and one of its masks is {} x {}", picture.width, picture.height, shape.mask.width,
           shape.mask.height);
    }
    return runs_of(shape.mask.counts);
  }
  PixelRuns parts;
  for (const std::vector<Point>& polygon : shape.polygons) add_polygon(polygon, picture, parts);
  std::ranges::sort(parts, {}, &PixelRun::begin);
  PixelRuns runs;
  for (const PixelRun part : parts) {
    if (runs.empty() || part.begin > runs.back().end) runs.push_back(part);
    runs.back().end = std::max(runs.back().end, part.end);
  }
  return runs;
}

double mask_overlap(const PixelRuns& predicted, const PixelRuns& truth, bool is_crowd) {
  std::int64_t pixels = 0;
  for (auto a = predicted.begin(), b = truth.begin(); a != predicted.end() && b != truth.end();) {
    pixels += std::max<std::int64_t>(std::min(a->end, b->end) - std::max(a->begin, b->begin), 0);
    ++(a->end < b->end ? a : b);
  }
  const auto shared = static_cast<double>(pixels);
  return pixels == 0 ? 0 : shared / (area_of(predicted) + (is_crowd ? 0 : area_of(truth) - shared));
}

double key_point_similarity(std::span<const KeyPoint> predicted, const TrueShape& truth, const Box& box) {
  if (predicted.size() != truth.key_points.size())
    fail("a label has {} key points, and the model gives {}", truth.key_points.size(), predicted.size());
  const double area = (truth.area > 0 ? truth.area : kAreaOfBox * box.area()) + 1e-9;
  const bool has_any = std::ranges::any_of(truth.key_points, [](const KeyPoint& point) { return point.score > 0; });
  double sum = 0;
  int count = 0;
  for (std::size_t i = 0; i < predicted.size(); ++i) {
    if (has_any && truth.key_points[i].score <= 0) continue;
    // An object without points excuses a prediction that lies within a box three times its size.
    const auto [x, y, score] = predicted[i];
    const double dx = x - (has_any ? truth.key_points[i].x : std::clamp(x, box.x1 - box.width(), box.x2 + box.width()));
    const double dy =
        y - (has_any ? truth.key_points[i].y : std::clamp(y, box.y1 - box.height(), box.y2 + box.height()));
    const double spread =
        2 *
        (predicted.size() == std::size(kCocoSpreads) ? kCocoSpreads[i] : 1.0 / static_cast<double>(predicted.size()));
    sum += std::exp(-(dx * dx + dy * dy) / (2 * area * spread * spread));
    ++count;
  }
  return count > 0 ? sum / count : 0;
}

double corner_overlap(std::span<const Point> predicted, std::span<const Point> truth) {
  return gaussian_overlap(turned_box_of(predicted), turned_box_of(truth));
}

}  // namespace thimble::vision
