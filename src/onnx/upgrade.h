// Every difference between ONNX's opsets ends here.
#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace thimble::onnx {

// Rewrites a sorted graph of `opset` in the newest opset, in float32 where it was in float16, and without Dropout.
void upgrade(graph::Graph& graph, std::int64_t opset);

}  // namespace thimble::onnx
