// Makes the QDQ graph. A layer and what follows it come out as one chain, which an integer engine runs as one stage:
//
//   Conv -> activation -> Mul(factors) -> Add(a stored tensor) -> QuantizeLinear -> DequantizeLinear
//
// The Mul is left out where the factors can go into the layer's own weights: with no activation, Relu or LeakyRelu.
// Any node that is no layer, mover or carrier gets its inputs with the factors multiplied out again.
#pragma once

#include <span>
#include <vector>

#include "tasks/quantize/grids.h"
#include "tasks/quantize/integer_weights.h"

namespace thimble::tasks::quantizer {

struct Recipe {
  Grids grids;
  std::vector<IntegerWeights> weights;  // For each layer.
};

// `graph` is the subject's, perhaps with other outputs. Those keep their true values. Layers that are not integer keep
// float weights, and what only they read is not rounded.
graph::Graph rewrite(const Workshop& shop, const Recipe& recipe, const std::vector<bool>& is_integer,
                     graph::Graph graph);

}  // namespace thimble::tasks::quantizer
