#include "watch/scene/movement.h"

#include <algorithm>
#include <cmath>

namespace thimble::watch {
namespace {

using vision::Box;

// Lengths are in the box's shorter sides, and growth is a logarithm.
constexpr float kLeastShift = 0.35F;
constexpr float kLeastGrowth = 0.05F;
constexpr float kStepGrowth = 0.1F;
constexpr float kStepShift = 2;
// Sightings that are farther apart than this are not averaged.
constexpr double kSmoothingSeconds = 0.3;

float shared_part(float a, float b) { return a * b <= 0 ? 0 : std::abs(a) < std::abs(b) ? a : b; }

struct Change {
  Change(const Box& from, const Box& to) {
    const float unit = std::min(to.width(), to.height());
    across = shared_part(to.x1 - from.x1, to.x2 - from.x2) / unit;
    down = shared_part(to.y1 - from.y1, to.y2 - from.y2) / unit;
    growth = shared_part(std::log(to.width() / from.width()), std::log(to.height() / from.height()));
  }

  // In steps. Seen from above, what comes nearer also moves down.
  float progress(Approach approach) const {
    const float nearer = growth / kStepGrowth + down / kStepShift;
    if (approach == Approach::nearer || approach == Approach::farther)
      return approach == Approach::nearer ? nearer : -nearer;
    const float along = approach == Approach::up || approach == Approach::down ? down : across;
    return (approach == Approach::down || approach == Approach::right ? along : -along) / kStepShift;
  }

  float across = 0;
  float down = 0;
  float growth = 0;
};

}  // namespace

std::optional<Motion> Movement::add(const Box& seen, bool is_whole, double seconds, Approach approach) {
  const auto elapsed = static_cast<float>(seconds - last_seconds_);
  const Box before = box_;
  const float share = has_been_seen_ && elapsed < kSmoothingSeconds ? 0.5F : 1;
  box_ = {std::lerp(box_.x1, seen.x1, share), std::lerp(box_.y1, seen.y1, share), std::lerp(box_.x2, seen.x2, share),
          std::lerp(box_.y2, seen.y2, share)};
  last_seconds_ = seconds;
  if (!has_been_seen_) {
    has_been_seen_ = true;
    rest_ = box_;
    moved_seconds_ = seconds;
  } else if (elapsed > 0) {
    speed_ = {(box_.x1 + box_.x2 - before.x1 - before.x2) / 2 / elapsed,
              (box_.y1 + box_.y2 - before.y1 - before.y2) / 2 / elapsed};
  }

  const Change from_rest(rest_, box_);
  if (std::hypot(from_rest.across, from_rest.down) > kLeastShift || std::abs(from_rest.growth) > kLeastGrowth) {
    rest_ = box_;
    moved_seconds_ = seconds;
    has_moved_ = true;
  }
  if (still_seconds() >= kStillSeconds) heading_ = Motion::passing;
  if (!is_whole) return std::nullopt;
  if (!anchor_) anchor_ = box_;
  const float progress = Change(*anchor_, box_).progress(approach);
  if (std::abs(progress) < 1 || motion() == Motion::standing) return std::nullopt;
  anchor_ = box_;
  heading_ = progress > 0 ? Motion::approaching : Motion::leaving;
  return heading_;
}

Box Movement::expected_at(double seconds) const {
  const auto elapsed = static_cast<float>(motion() == Motion::standing ? 0 : std::min(seconds - last_seconds_, 1.0));
  const Point shift{speed_.x * elapsed, speed_.y * elapsed};
  return {box_.x1 + shift.x, box_.y1 + shift.y, box_.x2 + shift.x, box_.y2 + shift.y};
}

Motion Movement::motion() const {
  return !has_moved_ || still_seconds() >= kStillSeconds ? Motion::standing : heading_;
}

}  // namespace thimble::watch
