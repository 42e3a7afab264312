// Runs a graph node by node on whole tensors. It allocates freely: it is the oracle, not the engine.
#pragma once

#include <cstddef>
#include <vector>

#include "graph/graph.h"

namespace thimble::ops {

struct Value {
  DataType type = DataType::float32;
  graph::Shape shape;
  std::vector<std::byte> bytes;
};

// Takes a value for each of the graph's inputs and returns one for each output. The graph need not be specialised.
std::vector<Value> interpret(const graph::Graph& graph, const std::vector<Value>& inputs);

}  // namespace thimble::ops
