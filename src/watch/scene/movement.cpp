#include "watch/scene/movement.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace thimble::watch {
namespace {

using vision::Box;

// Lengths are in the box's shorter sides, and growth is a logarithm.
constexpr float kLeastShift = 0.35F;
constexpr float kLeastGrowth = 0.05F;
constexpr float kStepGrowth = 0.1F;
constexpr float kStepShift = 2;
constexpr float kMostReshaping = 0.15F;
constexpr float kGrowthBeyondJitter = 0.25F;
// Sightings that are farther apart than this are not averaged.
constexpr double kSmoothingSeconds = 0.3;
constexpr float kSettlingSeconds = 0.8F;

float shared_part(float a, float b) { return a * b <= 0 ? 0 : std::abs(a) < std::abs(b) ? a : b; }

Box blend(const Box& from, const Box& to, float share) {
  return {std::lerp(from.x1, to.x1, share), std::lerp(from.y1, to.y1, share), std::lerp(from.x2, to.x2, share),
          std::lerp(from.y2, to.y2, share)};
}

struct Change {
  Change(const Box& from, const Box& to) {
    const float unit = std::min(to.width(), to.height());
    across = shared_part(to.x1 - from.x1, to.x2 - from.x2) / unit;
    down = shared_part(to.y1 - from.y1, to.y2 - from.y2) / unit;
    const float wider = std::log(to.width() / from.width());
    const float taller = std::log(to.height() / from.height());
    growth = shared_part(wider, taller);
    is_reshaped = std::abs(wider - taller) > kMostReshaping && std::abs(growth) < kGrowthBeyondJitter;
    if (is_reshaped) growth = 0;
  }

  float shift() const { return std::hypot(across, down); }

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
  bool is_reshaped = false;  // As by hiding, after which one side alone would decide, with all its jitter.
};

}  // namespace

void Movement::follow_rest(float elapsed) {
  const Change from_rest(rest_, box_);
  const bool is_displaced = from_rest.shift() > kLeastShift || std::abs(from_rest.growth) > kLeastGrowth;
  // What stands takes two sightings in a row to move.
  const bool was_displaced = std::exchange(is_displaced_, is_displaced);
  if (is_displaced && (was_displaced || motion() != Motion::standing)) {
    note_move();
  } else if (!is_displaced) {
    // It was one sighting, with its jitter, and the last of the way to here is not to count as a new move.
    rest_ = blend(rest_, box_, std::min(elapsed / kSettlingSeconds, 0.5F));
  }
  if (still_seconds() >= kStillSeconds) {
    heading_ = Motion::passing;
    parked_at_ = rest_;
  } else if (parked_at_ && Change(*parked_at_, box_).shift() > 1) {
    parked_at_.reset();
  }
}

void Movement::note_move() {
  rest_ = box_;
  moved_seconds_ = last_seconds_;
  has_moved_ = true;
}

std::optional<Motion> Movement::add(const Box& seen, bool is_whole, double seconds, Approach approach) {
  const auto elapsed = static_cast<float>(seconds - std::exchange(last_seconds_, seconds));
  const Box before = box_;
  box_ = has_been_seen_ && elapsed < kSmoothingSeconds ? blend(box_, seen, 0.5F) : seen;
  if (!std::exchange(has_been_seen_, true)) {
    rest_ = box_;
    moved_seconds_ = seconds;
  } else if (elapsed > 0) {
    speed_ = {(box_.x1 + box_.x2 - before.x1 - before.x2) / 2 / elapsed,
              (box_.y1 + box_.y2 - before.y1 - before.y2) / 2 / elapsed};
  }
  follow_rest(elapsed);
  if (!is_whole) return std::nullopt;

  if (!anchor_) anchor_ = box_;
  const Change from_anchor(*anchor_, box_);
  const float progress = from_anchor.progress(approach);
  // A vehicle that turns changes its plate's shape for good.
  if (from_anchor.is_reshaped && std::abs(progress) < 1 && from_anchor.shift() > kStepShift) anchor_ = box_;
  // One that creeps too slowly to count as moving must come twice as far.
  if (std::abs(progress) < (motion() == Motion::standing ? 2.0F : 1.0F)) return std::nullopt;
  if (motion() == Motion::standing) note_move();
  anchor_ = box_;
  parked_at_.reset();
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
