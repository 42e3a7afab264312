#include "vision/turned_box.h"

#include <algorithm>
#include <cmath>

namespace thimble::vision {
namespace {

// Keeps a box without area from dividing by zero.
constexpr double kTiny = 1e-7;
// The variance of a uniform distribution is its width squared over this.
constexpr double kUniformVariance = 12;

struct Covariance {
  double xx, yy, xy;

  double determinant() const { return std::max(xx * yy - xy * xy, 0.0); }
};

double squared(double value) { return value * value; }

Covariance covariance_of(const TurnedBox& box) {
  const double along = squared(box.upright.width()) / kUniformVariance;
  const double across = squared(box.upright.height()) / kUniformVariance;
  const double cos = std::cos(box.angle);
  const double sin = std::sin(box.angle);
  return {along * cos * cos + across * sin * sin, along * sin * sin + across * cos * cos, (along - across) * cos * sin};
}

Point between_centres(const Box& a, const Box& b) {
  return {(a.x1 + a.x2 - b.x1 - b.x2) / 2, (a.y1 + a.y2 - b.y1 - b.y2) / 2};
}

// A lower bound on the Bhattacharyya distance at any angles: no variance exceeds that along the longer side.
double least_distance(const Box& a, const Box& b) {
  const auto [x, y] = between_centres(a, b);
  const double sides = squared(std::max(a.width(), a.height())) + squared(std::max(b.width(), b.height()));
  return (squared(x) + squared(y)) / (4 * sides / kUniformVariance + kTiny);
}

}  // namespace

std::array<Point, 4> TurnedBox::corners() const {
  const float cos = std::cos(angle);
  const float sin = std::sin(angle);
  const auto corner = [&](float along, float across) {
    along *= upright.width() / 2;
    across *= upright.height() / 2;
    return Point{(upright.x1 + upright.x2) / 2 + along * cos - across * sin,
                 (upright.y1 + upright.y2) / 2 + along * sin + across * cos};
  };
  return {corner(1, 1), corner(1, -1), corner(-1, -1), corner(-1, 1)};
}

float gaussian_overlap(const TurnedBox& a, const TurnedBox& b) {
  const Covariance first = covariance_of(a);
  const Covariance second = covariance_of(b);
  const Covariance sum{first.xx + second.xx, first.yy + second.yy, first.xy + second.xy};
  const auto [x, y] = between_centres(a.upright, b.upright);
  const double apart = (sum.xx * y * y + sum.yy * x * x - 2 * sum.xy * x * y) / (4 * (sum.determinant() + kTiny));
  const double unlike =
      std::log(sum.determinant() / (4 * std::sqrt(first.determinant() * second.determinant()) + kTiny) + kTiny) / 2;
  return static_cast<float>(1 - std::sqrt(1 - std::exp(-std::max(apart + unlike, 0.0))));
}

std::span<Candidate> suppress_turned(CandidateList& candidates, const NmsOptions& options) noexcept {
  const std::span<Candidate> boxes = candidates.sorted();
  const auto turned = [&](const Candidate& box) { return TurnedBox{box, candidates.extras_of(box)[0]}; };
  const double most_distance = -std::log(1 - squared(1 - options.iou_threshold));
  // Survivors trade places with boxes that have gone, so all the better ones stay before the one that is looked at.
  std::size_t kept = 0;
  for (std::size_t i = 0; i < boxes.size() && kept < options.max_detections; ++i) {
    const Candidate& box = boxes[i];
    const auto suppresses = [&](const Candidate& better) {
      return (options.across_classes || better.class_index == box.class_index) &&
             least_distance(better, box) < most_distance &&
             gaussian_overlap(turned(better), turned(box)) > options.iou_threshold;
    };
    if (std::ranges::none_of(boxes.first(i), suppresses)) std::swap(boxes[kept++], boxes[i]);
  }
  return boxes.first(kept);
}

}  // namespace thimble::vision
