// A grid for each family of tensors and a factor for each lane, so that each channel's values fill the 256 levels
// about as well as if it had a scale of its own. flow.h explains families and lanes.
#pragma once

#include <span>
#include <vector>

#include "tasks/quantize/ranges.h"

namespace thimble::tasks::quantizer {

// The values (q - zero_point) * scale, for q from 0 to 255.
struct Grid {
  float scale = 1;
  int zero_point = 0;
};

struct Grids {
  std::vector<Grid> by_family;
  std::vector<float> factors;  // By lane. They are positive.
};

// No value within `ranges`, which are as measure_ranges() gives them, is clipped.
Grids choose_grids(const Workshop& shop, std::span<const std::vector<Range>> ranges);

}  // namespace thimble::tasks::quantizer
