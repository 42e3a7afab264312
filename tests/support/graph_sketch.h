// Writes down a graph as a file would describe it: unlike TestGraph, it checks and infers nothing. Link `test_graph`.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "graph/edit.h"
#include "graph/graph.h"
#include "support/test_graph.h"

namespace thimble::testing {

class GraphSketch {
 public:
  using TensorId = graph::TensorId;

  graph::Graph graph;

  TensorId input(const graph::Shape& shape, DataType type = DataType::float32) {
    const std::string name = "input" + std::to_string(graph.inputs.size());
    graph.inputs.push_back({name, graph.add({.name = name, .type = type, .shape = shape}), type});
    return graph.inputs.back().tensor;
  }

  template <class T>
  TensorId constant(DataType type, const graph::Shape& shape, const std::vector<T>& values) {
    return graph.add(
        {.type = type, .shape = shape, .constant = graph::make_constant(std::as_bytes(std::span(values)))});
  }

  TensorId number(float value) { return graph.add(graph::scalar_tensor(value)); }
  TensorId integers(const std::vector<std::int64_t>& values) { return graph.add(graph::list_tensor(values)); }

  TensorId random(const graph::Shape& shape, float lowest = -1, float highest = 1) {
    std::vector<float> values(shape.element_count());
    for (float& value : values) value = dice_.real(lowest, highest);
    return constant(DataType::float32, shape, values);
  }

  // Returns the first of the node's outputs; the others have the ids after it.
  TensorId node(std::string op, std::vector<TensorId> inputs, Attributes attributes = {}, int outputs = 1) {
    graph.nodes.push_back({std::move(op), "", std::move(inputs), {}, std::move(attributes)});
    for (int index = 0; index < outputs; ++index) graph.nodes.back().outputs.push_back(graph.add({}));
    return graph.nodes.back().outputs.front();
  }

  void output(TensorId id) { graph.outputs.push_back({"output" + std::to_string(graph.outputs.size()), id}); }

 private:
  Dice dice_{1};
};

// Such as "Conv Relu".
inline std::string operators_of(const graph::Graph& graph) {
  std::string names;
  for (const graph::Node& node : graph.nodes) names += (names.empty() ? "" : " ") + node.op;
  return names;
}

}  // namespace thimble::testing
