// Where a box is heading. Its centre and its sides each have a Kalman filter of a value and its speed. Both the noise
// of a sighting and the drift between two grow with the box, so the filter behaves alike near the camera and far from
// it.
#pragma once

#include <array>

#include "vision/box.h"

namespace thimble::vision {

class BoxMotion {
 public:
  explicit BoxMotion(const Box& first);

  Box box() const;
  // A box that is out of sight keeps its size, since one that went on shrinking could never be found again.
  void advance(float seconds, bool is_in_sight);
  void correct(const Box& seen);

 private:
  struct Filter {
    float value = 0;
    float speed = 0;  // For each second.
    float value_variance = 0;
    float covariance = 0;
    float speed_variance = 0;
  };

  // The side that sets a filter's scale.
  float side_for(std::size_t filter) const;

  std::array<Filter, 4> filters_;  // The centre's x and y, the width and the height.
};

}  // namespace thimble::vision
