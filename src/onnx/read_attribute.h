// A node's attribute, from an AttributeProto.
#pragma once

#include <optional>

#include "graph/graph.h"
#include "onnx/wire.h"

namespace thimble::onnx {

// A list of texts is joined by spaces. Nothing for a tensor, a graph, or any other kind that a node cannot hold.
std::optional<graph::Attribute> read_attribute(Message attribute);

}  // namespace thimble::onnx
