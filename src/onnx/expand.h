// Operators that are only other operators run together. Spelling them out leaves one quantised form for the planner.
#pragma once

#include "graph/graph.h"

namespace thimble::onnx {

// Rewrites the QLinear and integer operators as float ones between DequantizeLinear and QuantizeLinear, and the fused
// operators that ONNX Runtime's tools write (domain com.microsoft) as standard ones.
void expand_compound_operators(graph::Graph& graph);

}  // namespace thimble::onnx
