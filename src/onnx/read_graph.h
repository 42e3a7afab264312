// A ModelProto as a graph, still in the file's own opset and node order.
#pragma once

#include <cstdint>

#include "graph/graph.h"
#include "onnx/model_files.h"
#include "onnx/wire.h"

namespace thimble::onnx {

struct RawModel {
  graph::Graph graph;
  std::int64_t opset = 0;  // Of the default domain.
};

// Calls to the model's own functions are inlined, and an operator of another domain is named "<domain>.<type>".
// Graphs have no tensor attributes, so Constant becomes a constant and ConstantOfShape becomes Expand.
// Nor have they subgraphs, so If and Loop take the form of graph/control_flow.h.
RawModel read_graph(const Message& model, ModelFiles& files);

}  // namespace thimble::onnx
