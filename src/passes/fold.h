// Constant folding and shape inference.
#pragma once

#include <span>

#include "graph/graph.h"

namespace thimble::passes {

// Replaces every node whose inputs are all constant by its value, and drops what no output needs. Needs no input
// shapes. Large results stay unevaluated until they are read. Tensor ids do not change.
void fold_constants(graph::Graph& graph);

// The graph for one set of input shapes: every tensor that is used has its type and shape, and everything that
// depends only on shapes and constants is folded. Loops are unrolled, which adds tensors. Other ids do not change, and
// constants are shared with `graph`.
graph::Graph specialise(const graph::Graph& graph, std::span<const graph::Shape> input_shapes);

}  // namespace thimble::passes
