#include "vision/quad.h"

#include <algorithm>
#include <cmath>

namespace thimble::vision {
namespace {

// Positive if the path from `a` through `b` to `c` turns clockwise. It is twice the area of their triangle.
float turn(Point a, Point b, Point c) { return (b.x - a.x) * (c.y - b.y) - (b.y - a.y) * (c.x - b.x); }

// The cosine of the angle between the x axis and the mean of the top and the bottom.
float levelness(const Quad& quad) {
  const float x = quad[1].x - quad[0].x + quad[2].x - quad[3].x;
  const float y = quad[1].y - quad[0].y + quad[2].y - quad[3].y;
  return x > 0 ? x / std::sqrt(x * x + y * y) : 0;
}

}  // namespace

Quad corners_of(const Box& box) { return {{{box.x1, box.y1}, {box.x2, box.y1}, {box.x2, box.y2}, {box.x1, box.y2}}}; }

Box box_around(const Quad& quad) {
  const auto [left, right] = std::ranges::minmax(quad, {}, &Point::x);
  const auto [top, bottom] = std::ranges::minmax(quad, {}, &Point::y);
  return {left.x, top.y, right.x, bottom.y};
}

Quad in_reading_order(Quad points) {
  // Seen from one corner of a convex quad, the other three lie within half a turn, so turn() sorts them.
  for (const int first : {1, 2, 1}) {
    if (turn(points[0], points[first], points[first + 1]) < 0) std::swap(points[first], points[first + 1]);
  }
  Quad best = points;
  for (int start = 1; start < 4; ++start) {
    std::ranges::rotate(points, points.begin() + 1);
    if (levelness(points) > levelness(best)) best = points;
  }
  return best;
}

bool is_outline_of(const Quad& quad, const Box& box) {
  // Each corner spans half of a parallelogram. The longest plate, turned by 45 degrees, fills 0.29 of its box.
  constexpr float kLeastShare = 0.15F;
  constexpr float kLeastOverlap = 0.4F;
  for (int corner = 0; corner < 4; ++corner) {
    if (!(turn(quad[corner], quad[(corner + 1) % 4], quad[(corner + 2) % 4]) > kLeastShare * box.area())) return false;
  }
  return intersection_over_union(box_around(quad), box) >= kLeastOverlap;
}

// The depths at the corners are those that make the quad a parallelogram in space (Heckbert, 1989).
Perspective::Perspective(const Quad& quad) {
  const auto [a, b, c, d] = quad;
  const float at_c = turn(b, c, d);
  const float depth_b = at_c > 0 ? turn(c, d, a) / at_c : 1;
  const float depth_d = at_c > 0 ? turn(a, b, c) / at_c : 1;
  x_ = {depth_b * b.x - a.x, depth_d * d.x - a.x, a.x};
  y_ = {depth_b * b.y - a.y, depth_d * d.y - a.y, a.y};
  depth_ = {depth_b - 1, depth_d - 1, 1};
}

Point Perspective::operator()(float across, float down) const {
  // A wide margin around a steep view can reach the horizon.
  constexpr float kLeastDepth = 0.05F;
  const float scale = 1 / std::max(depth_.at(across, down), kLeastDepth);
  return {x_.at(across, down) * scale, y_.at(across, down) * scale};
}

Quad Perspective::widened(Margin margin) const {
  Quad quad = corners_of({-margin.x, -margin.y, 1 + margin.x, 1 + margin.y});
  for (Point& corner : quad) corner = (*this)(corner.x, corner.y);
  return quad;
}

}  // namespace thimble::vision
