// Specialises a graph that has control flow, in the form that graph/control_flow.h describes.
#pragma once

#include "base/function_ref.h"
#include "graph/graph.h"

namespace thimble::passes {

// Replaces the graph's nodes with those that its outputs need: one branch of each If whose condition turns out
// constant, and a copy of a Loop's body for each trip that can run. `settle` gives each new node's outputs their
// shapes, and their values if it can, before anything that reads them is looked at.
void unroll(graph::Graph& graph, FunctionRef<void(const graph::Node&)> settle);

}  // namespace thimble::passes
