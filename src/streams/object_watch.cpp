#include "streams/object_watch.h"

#include <algorithm>
#include <utility>

#include "vision/candidates.h"

namespace thimble::streams {
namespace {

constexpr double kUsualFrameSeconds = 0.04;

}  // namespace

std::size_t ObjectWatch::memory_bytes(std::size_t most_detections) {
  return vision::Tracker::memory_bytes(kRules, std::min(most_detections, vision::CandidateList::kUsualCapacity));
}

std::span<const std::int64_t> ObjectWatch::add(std::span<const Detection> detections, std::optional<double> seconds) {
  const double elapsed =
      seconds ? std::max(*seconds - std::exchange(last_seconds_, *seconds), 0.0) : kUsualFrameSeconds;
  return tracker_.update(detections, elapsed);
}

}  // namespace thimble::streams
