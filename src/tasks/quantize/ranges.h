// The least and the greatest value of each channel that is to be rounded.
#pragma once

#include <vector>

#include "tasks/quantize/workshop.h"

namespace thimble::tasks::quantizer {

// It always holds 0.
struct Range {
  float low = 0;
  float high = 0;
};

// For each of the flow's sources, one for each of its lanes. Those of the picture cover every colour, whether the
// samples have it or not. Throws if the model makes a NaN or a huge value.
std::vector<std::vector<Range>> measure_ranges(const Workshop& shop);

}  // namespace thimble::tasks::quantizer
