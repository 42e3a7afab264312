// A graph as a standard ONNX file.
#pragma once

#include <string>

#include "graph/graph.h"
#include "onnx/outline.h"

namespace thimble::onnx {

// Returns the file's bytes, with every weight inside. Nodes have the form of the newest opset, so the file names the
// oldest opset that spells them all that way, or the outline's if that is newer. Tensors keep their names where those
// are unique. The graph has none of thimble's own operators, and `outline` has a shape for each input and output.
std::string export_model(const graph::Graph& graph, const Outline& outline);

}  // namespace thimble::onnx
