// Which layers keep their weights in fewer than 32 bits, and the packing of those.
//
// A layer keeps the 8 or 16 bits that its file has, which changes none of its weights. Only a request for half
// precision rounds any. Depthwise filters stay float32: they are so short that their scales would take what was saved.
#pragma once

#include <optional>
#include <vector>

#include "program/weights.h"

namespace thimble::program {

// The encoding for a block of packed_weights_of(). Weights that are floats are rounded to `half`, if there is one.
conv::Encoding narrowest_encoding(const graph::Graph& graph, const WeightSpec& spec,
                                  std::optional<conv::Encoding> half);

// For each output of an 8-bit block.
std::vector<float> weight_scales(const graph::Graph& graph, const WeightSpec& spec);

// pack_block() and packing_bytes(), for such an encoding. Throws Error if a weight is too large for it.
void pack_narrow_block(const graph::Graph& graph, const WeightSpec& spec, std::byte* block);
std::size_t narrow_packing_bytes(const graph::Graph& graph, const WeightSpec& spec);

}  // namespace thimble::program
