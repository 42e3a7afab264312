// Names for the blocks of weights that stages read. A name does not depend on input sizes, so all plans of a model
// share one block, and a `.thimble` file can store it.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "conv/weights.h"
#include "graph/graph.h"

namespace thimble::program {

struct WeightSpec {
  graph::TensorId tensor = graph::kNone;  // A constant.
  conv::Layout layout = conv::Layout::plain;
  conv::Filters filters;    // All zero with the plain layout, which keeps the constant's own type, whatever that is.
  bool transposed = false;  // The constant is [inputs][outputs], as MatMul has it.
  conv::Encoding encoding = conv::Encoding::float32;  // Of any other layout.

  bool operator==(const WeightSpec&) const = default;
};

// The lossless block for a node that runs as a convolution: a 2-D Conv, a MatMul or a Gemm with constant float weights.
// The graph need not be specialised.
std::optional<WeightSpec> packed_weights_of(const graph::Graph& graph, const graph::Node& node);

// The Winograd copies that a plan could use in place of that block, where the dilations are 1 and both strides are
// `stride`.
std::vector<WeightSpec> winograd_weights_of(const WeightSpec& lossless, int stride);
std::vector<WeightSpec> winograd_weights_of(const graph::Graph& graph, const graph::Node& node);

std::size_t block_bytes(const graph::Graph& graph, const WeightSpec& spec);

// Fills `block`, which is block_bytes() of zeros, reading the constant a little at a time where it can.
void pack_block(const graph::Graph& graph, const WeightSpec& spec, std::byte* block);

// The most memory that pack_block() holds besides the block.
std::size_t packing_bytes(const graph::Graph& graph, const WeightSpec& spec);

}  // namespace thimble::program
