// Follows the detections of one source from frame to frame.
#pragma once

#include <optional>

#include "vision/tracker.h"

namespace thimble::streams {

class ObjectWatch {
 public:
  ObjectWatch() : tracker_(kRules) {}

  static std::size_t memory_bytes(std::size_t most_detections);

  // An id or vision::Tracker::kNoTrack for each, until the next call. `seconds` are on a clock that does not go back.
  // Pictures have none, and count as successive frames at a usual rate.
  std::span<const std::int64_t> add(std::span<const Detection> detections, std::optional<double> seconds);

  // As FrameHandler's.
  void pass_still_time(double seconds) { last_seconds_ += seconds; }
  bool is_unsettled() const { return tracker_.is_missing_any(); }

 private:
  static constexpr vision::TrackingRules kRules{};

  vision::Tracker tracker_;
  double last_seconds_ = 0;
};

}  // namespace thimble::streams
