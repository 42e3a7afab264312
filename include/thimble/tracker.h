#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "thimble/detection.h"
#include "thimble/export.h"

namespace thimble {

struct TrackerOptions {
  double frame_rate = 25;     ///< Of the frames that it is given.
  float strong_score = 0.5F;  ///< A box that scores less can continue a track, but not find one that was lost.
  double lost_seconds = 1;    ///< A track that has been out of sight for longer ends.
  int max_tracks = 300;       ///< Also the most boxes of a frame that are followed, which are the best.
};

/// Gives anyone's boxes ids that stay with their objects from frame to frame. Its memory does not grow with time.
class THIMBLE_API Tracker {
 public:
  explicit Tracker(const TrackerOptions& options = {});
  Tracker(Tracker&&) noexcept;
  Tracker& operator=(Tracker&&) noexcept;
  ~Tracker();

  /// An id from 1 for each box, or -1 for one that is not yet followed. They are valid until the next call.
  /// Call it for every frame, with or without boxes. Throws Error, and changes nothing, if a number is not finite.
  std::span<const std::int64_t> update(std::span<const Detection> boxes);
  /// For frames that come unevenly: `seconds` have passed since the last.
  std::span<const std::int64_t> update(std::span<const Detection> boxes, double seconds);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace thimble
