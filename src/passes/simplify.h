// Rewrites that need no input shapes. They are made once for a model, so all of its plans share the same weights.
#pragma once

#include "graph/graph.h"

namespace thimble::passes {

// Folds constants, merges BatchNormalization and per-channel scales and offsets into the convolution before them, and
// turns the three quantised forms into float operators with two operators of our own:
//   FakeQuantize(x)          (clamp(round_to_even(x / scale) + zero_point, min, max) - zero_point) * scale, from the
//                            attributes `scale` (a float) and `zero_point`, `min` and `max` (integers)
//   DynamicFakeQuantize(x)   the same, with the uint8 scale and zero point that DynamicQuantizeLinear derives from x
// Activations and layer normalisations that were spelt out become single nodes. No weight is read, tensors get new
// ids, and applying it again changes nothing.
void simplify(graph::Graph& graph);

}  // namespace thimble::passes
