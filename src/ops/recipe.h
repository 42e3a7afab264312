// Constants that are computed from other constants each time they are read. Dequantised or transposed weights then
// take no memory until they are packed, and little while they are.
#pragma once

#include <cstddef>
#include <optional>

#include "graph/graph.h"

namespace thimble::ops {

// One output of a node that has been through infer(), has only constant inputs, and has no output that is a bound.
// Null if reading it would evaluate too many nodes, as a long chain of recipes would.
graph::ConstantPtr make_recipe(const graph::Graph& graph, const graph::Node& node, std::size_t output);

// A recipe's last step: a graph of one inferred node, with constant operands, whose one output has the constant's
// elements. Nothing if it is no recipe.
std::optional<graph::Graph> unfold(const graph::Constant& constant);

// Whether each element of the result follows from the inputs' elements at the same place, after broadcasting.
bool is_elementwise(const graph::Node& node);

}  // namespace thimble::ops
