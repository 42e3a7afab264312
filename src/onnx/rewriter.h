// Replaces a graph's nodes one by one, each with any number of others.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/function_ref.h"
#include "graph/graph.h"

namespace thimble::onnx {

using Attributes = std::vector<std::pair<std::string, graph::Attribute>>;

class Rewriter {
 public:
  // `rewrite` may change the node that it is given, and may insert others before it. Errors gain the node's name.
  static void run(graph::Graph& graph, FunctionRef<void(Rewriter&, graph::Node&)> rewrite);

  // Null unless `id` is a constant. Valid until the next tensor is added.
  const graph::Tensor* constant(graph::TensorId id) const;
  graph::TensorId add(graph::Tensor constant);
  graph::TensorId add_list(const std::vector<std::int64_t>& values);

  // Inserts a node with one output, and returns that.
  graph::TensorId insert(std::string op, std::vector<graph::TensorId> inputs, Attributes attributes = {});
  void insert(graph::Node node) { nodes_.push_back(std::move(node)); }

 private:
  explicit Rewriter(graph::Graph& graph) : graph_(graph) {}

  graph::Graph& graph_;
  std::vector<graph::Node> nodes_;
  const graph::Node* current_ = nullptr;
};

// Keeps the node's name and outputs.
void replace(graph::Node& node, std::string op, std::vector<graph::TensorId> inputs, Attributes attributes = {});

}  // namespace thimble::onnx
