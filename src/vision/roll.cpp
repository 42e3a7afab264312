#include "vision/roll.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace thimble::vision {
namespace {

constexpr float kDegree = std::numbers::pi_v<float> / 180;
constexpr float kStep = 2 * kDegree;
// Towards 45 degrees a box says ever less about the proportions of what is in it.
constexpr float kMostRoll = 36 * kDegree;
// Less than this troubles no reader, and some were trained on just such crops.
constexpr float kLeastRoll = 7 * kDegree;
constexpr float kLeanSlack = 4 * kDegree;
constexpr float kLongestPlate = 5;  // In heights.
constexpr float kSpareWidth = 0.12F;
constexpr float kSpareHeight = 0.18F;
constexpr int kFewestPixels = 6;

// How much of the picture is made of straight edges that run at `angle`, from the x axis towards the y axis.
float straightness(const StraightCrop& view, float angle) {
  constexpr int kReach = kRollScratchSize.width + kRollScratchSize.height;
  std::array<float, 2 * kReach + 1> sums{};
  const float normal_x = -std::sin(angle);
  const float normal_y = std::cos(angle);
  for (int y = 1; y + 1 < view.size().height; ++y) {
    for (int x = 1; x + 1 < view.size().width; ++x) {
      const float rise = normal_x * static_cast<float>(view.grey_at(x + 1, y) - view.grey_at(x - 1, y)) +
                         normal_y * static_cast<float>(view.grey_at(x, y + 1) - view.grey_at(x, y - 1));
      const float line = kReach + normal_x * static_cast<float>(x) + normal_y * static_cast<float>(y);
      // A quadratic spline blurs alike wherever it falls. A linear one would favour the angles of the pixel grid.
      const auto first = static_cast<std::size_t>(line);
      const float share = line - static_cast<float>(first);
      sums[first] += rise * (1 - share) * (1 - share) / 2;
      sums[first + 1] += rise * (0.5F + share * (1 - share));
      sums[first + 2] += rise * share * share / 2;
    }
  }
  return std::inner_product(sums.begin(), sums.end(), sums.begin(), 0.0F);
}

// The middle of the range if the picture has no edges.
float straightest_angle(const StraightCrop& view, float least, float most) {
  float best = (least + most) / 2;
  float best_score = 0;
  const auto consider = [&](float angle) {
    const float score = straightness(view, angle);
    if (score <= best_score) return;
    best = angle;
    best_score = score;
  };
  const int steps = static_cast<int>((most - least) / kStep + 0.01F);
  for (int step = 0; step <= steps; ++step) consider(least + kStep * static_cast<float>(step));
  const float coarse = best;
  for (const float nudge : {-kStep / 3, kStep / 3}) consider(coarse + nudge);
  return best;
}

Quad parallelogram_in(const Box& box, float roll, float lean) {
  const Point along{std::cos(roll), std::sin(roll)};
  const Point down{-std::sin(lean), std::cos(lean)};
  const float exact_height =
      (box.height() * along.x - box.width() * std::abs(along.y)) / (along.x * down.y - std::abs(along.y * down.x));
  // Detectors draw the boxes of turned plates too tightly, which would leave them no height.
  const float least_height = box.width() / (kLongestPlate * along.x + std::abs(down.x));
  const float most_height = box.width() / (along.x + std::abs(down.x));
  const float height = std::clamp(exact_height, least_height, most_height);
  const float width = (box.width() - height * std::abs(down.x)) / along.x;
  // The more it is turned, the more an error in the box tells, and a reader minds a clipped character most.
  const float doubt = width * std::abs(along.y);
  const Point half{(width + kSpareWidth * doubt) / 2, (height + kSpareHeight * doubt) / 2};
  Quad quad = corners_of({-half.x, -half.y, half.x, half.y});
  for (Point& corner : quad) {
    corner = {(box.x1 + box.x2) / 2 + corner.x * along.x + corner.y * down.x,
              (box.y1 + box.y2) / 2 + corner.x * along.y + corner.y * down.y};
  }
  return quad;
}

}  // namespace

Quad estimate_corners(const Patch& patch, const Box& box, StraightCrop& scratch) {
  const float scale = std::min(1.0F, kRollScratchSize.width / std::max({box.width(), box.height(), 1.0F}));
  const Size size{static_cast<int>(box.width() * scale), static_cast<int>(box.height() * scale)};
  if (std::min(size.width, size.height) < kFewestPixels) return corners_of(box);
  scratch.draw(patch, corners_of(box), {}, size);
  // Not even a line could run more steeply from one end of the box to the other.
  const float steepest = std::min(kMostRoll, std::atan2(box.height(), box.width()));
  const float roll = straightest_angle(scratch, -steepest, steepest);
  if (std::abs(roll) < kLeastRoll) return corners_of(box);
  // A tilted camera turns the sides with the rows. One that looks from above and beside leaves them upright.
  constexpr float kUpright = 90 * kDegree;
  const float lean = straightest_angle(scratch, kUpright + std::min(roll, 0.0F) - kLeanSlack,
                                       kUpright + std::max(roll, 0.0F) + kLeanSlack);
  return parallelogram_in(box, roll, lean - kUpright);
}

}  // namespace thimble::vision
