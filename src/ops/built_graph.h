// The inside of the public graph builder.
#pragma once

#include "graph/graph.h"
#include "thimble/experimental/graph_builder.h"

namespace thimble::experimental {

// Each image is an NCHW tensor with a batch of one. Shapes are inferred as nodes are added.
struct [[gnu::visibility("hidden")]] Image::Graph {
  static Image start(const graph::Shape& input_shape);

  // Adds a node whose inputs are `images` and then `constants`. A constant without a value is an operand left out.
  static Image add(graph::Node node, std::span<const Image> images, std::vector<graph::Tensor> constants);

  // A copy of the graph so far, with `result` as its output.
  static graph::Graph ending_at(const Image& result);

  graph::Graph nodes;
};

}  // namespace thimble::experimental
