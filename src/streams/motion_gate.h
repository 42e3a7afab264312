// Says which frames of a fixed camera are worth the network's time.
//
// Each cell of the frame's luma grid is compared with a reference: its mean since the last change, over a few seconds
// at most. So a vehicle that creeps adds up until it counts, and one that has stopped is background at once. A
// difference is a change unless one of these explains it:
//
//   Noise     It is measured in every frame, as the roughness of the differences, so the threshold rises with the pulse
//             of a key frame. Each cell also learns its own, for dark corners. Both are capped, or a lorry that fills
//             the picture would pass for noise.
//   Light     Clouds and exposure change a cell as they change the cells on either side of it. A vehicle has an
//             outline, at which they differ. A shadow with a sharp edge therefore counts as change.
//   A clock   See clock_finder.h.
//
// What is left must be strong, or lie in two cells that touch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "streams/clock_finder.h"
#include "streams/motion_options.h"

namespace thimble::streams {

class MotionGate {
 public:
  static constexpr std::size_t kMemoryBytes = ClockFinder::kMemoryBytes + std::size_t{20} * kMostGridCells;

  // `is_watched(x, y)`, in fractions of the upright frame, is asked for the centre of each cell whenever the frames
  // have a new size. Empty for everywhere. Throws if an option is out of range.
  explicit MotionGate(const MotionOptions& options, std::function<bool(float, float)> is_watched = {});

  // Call it for every frame. True if the network should look: at the first frame, at a change in a watched place and
  // for the hold after it, while `is_unsettled`, and at the heartbeat. Times are Frame::seconds.
  bool wants(const video::Frame& frame, bool is_unsettled);

 private:
  enum class Place : std::uint8_t { unwatched, still, changed };

  struct Survey {
    float noise = 0;  // Of a cell's difference from its reference, in this frame.
    float light = 0;  // The mean difference.
  };

  void start(const video::Frame& frame);
  bool sees_change(const video::Frame& frame, double elapsed_seconds);
  Survey survey() const;
  float threshold(int cell, float noise) const;
  float beyond_light(int x, int y) const;
  bool touches_change(int x, int y) const;
  bool find_change(float noise);
  void learn(bool has_changed, bool renews_reference, double elapsed_seconds);
  float difference(int cell) const { return now_[cell] - reference_[cell]; }

  const MotionOptions options_;
  const std::function<bool(float, float)> is_watched_;
  const float least_change_;
  const float least_deviations_;

  vision::Size frame_size_;
  vision::Size grid_;
  std::vector<float> now_;  // These four are in levels of 255.
  std::vector<float> previous_;
  std::vector<float> reference_;
  std::vector<float> noise_;
  std::vector<std::int8_t> jumps_;
  std::vector<Place> places_;
  ClockFinder clocks_;
  float usual_noise_ = 0;
  std::int64_t frames_ = 0;
  std::int64_t reference_frames_ = 0;

  double last_seconds_ = 0;
  double last_look_seconds_ = 0;
  double hold_until_seconds_ = 0;
};

}  // namespace thimble::streams
