// Constants that are computed from other constants each time they are read. Dequantised or transposed weights then
// take no memory until they are packed, and little while they are.
#pragma once

#include <cstddef>

#include "graph/graph.h"

namespace thimble::ops {

// One output of a node that has been through infer(), has only constant inputs, and has no output that is a bound.
// Null if reading it would evaluate too many nodes, as a long chain of recipes would.
graph::ConstantPtr make_recipe(const graph::Graph& graph, const graph::Node& node, std::size_t output);

}  // namespace thimble::ops
