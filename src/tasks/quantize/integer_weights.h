// Every layer's weights as integers, for inputs that are on the chosen grids.
#pragma once

#include <cstdint>
#include <vector>

#include "tasks/quantize/grids.h"
#include "tasks/quantize/workshop.h"

namespace thimble::tasks::quantizer {

// They take the input with its factors, and give the true result.
struct IntegerWeights {
  std::vector<std::int8_t> matrix;  // Row by row.
  std::vector<float> scales;        // For each filter.
  std::vector<float> bias;          // For each filter. It makes up for the mean error of the weights.
};

// One for each layer, with weights from -top to top.
std::vector<IntegerWeights> round_weights(const Workshop& shop, const Grids& grids, int top);

}  // namespace thimble::tasks::quantizer
