#include "thimble/tracker.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "vision/tracker.h"

namespace thimble {

struct Tracker::State {
  vision::Tracker tracker;
  double frame_seconds;
};

Tracker::Tracker(const TrackerOptions& options) {
  if (!(options.frame_rate > 0) || !std::isfinite(1 / options.frame_rate))
    fail("the frame rate must be above 0, not {}", options.frame_rate);
  const auto most_tracks = static_cast<std::size_t>(std::max(options.max_tracks, 0));
  state_ = std::make_unique<State>(
      State{vision::Tracker({options.strong_score, options.lost_seconds, most_tracks}), 1 / options.frame_rate});
}

Tracker::Tracker(Tracker&&) noexcept = default;
Tracker& Tracker::operator=(Tracker&&) noexcept = default;
Tracker::~Tracker() = default;

std::span<const std::int64_t> Tracker::update(std::span<const Detection> boxes) {
  return update(boxes, state_->frame_seconds);
}

std::span<const std::int64_t> Tracker::update(std::span<const Detection> boxes, double seconds) {
  return state_->tracker.update(boxes, seconds);
}

}  // namespace thimble
