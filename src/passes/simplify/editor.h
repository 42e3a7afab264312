// One pass over a graph. A rewrite looks back from the last node of a pattern and replaces that node alone; whatever
// this leaves unused is removed when the pass ends. Nodes have not been checked yet, so any operand may be absent.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/function_ref.h"
#include "graph/graph.h"
#include "graph/uses.h"

namespace thimble::passes {

class Editor {
 public:
  using Node = graph::Node;
  using TensorId = graph::TensorId;

  // Visits, in order, the nodes that have a first output.
  static void run(graph::Graph& graph, FunctionRef<void(Editor&, Node&)> rewrite);

  // Null unless it is an `op`, or one of several separated by spaces, and `id` is its first output.
  const Node* producer(TensorId id, std::string_view op) const;
  // The same, if one operand is all that reads `id`, so that the producer disappears with its reader.
  const Node* private_producer(TensorId id, std::string_view op) const;
  // graph::kUnknownRank if it depends on the input sizes.
  int rank(TensorId id) const;

  // Null unless `id` is such a constant. Valid until the next tensor is added.
  const graph::Tensor* constant(TensorId id) const;
  const graph::Tensor* constant(TensorId id, DataType type) const;
  // The value of a constant that has one element.
  std::optional<float> single_float(TensorId id) const;
  // The values of a short int64 constant.
  std::optional<std::vector<std::int64_t>> integers(TensorId id) const;

  TensorId add(graph::Tensor tensor) { return graph_.add(std::move(tensor)); }
  // A new tensor with the name of `id`, so that messages and plans still speak of what the user knows.
  TensorId add_like(TensorId id) { return add({.name = graph_.tensor(id).name}); }
  // A constant that is computed from the constants `inputs` only when it is read. It is kNone if an input is, or if
  // the chain of such constants has grown too long.
  TensorId derive(std::string op, std::vector<TensorId> inputs);
  // Before the node that is being visited.
  void insert(Node node) { inserted_.emplace_back(visited_, std::move(node)); }

 private:
  explicit Editor(graph::Graph& graph);
  bool existed_at_start(TensorId id) const { return id != graph::kNone && id < std::ssize(ranks_); }
  void finish();

  graph::Graph& graph_;
  graph::Uses uses_;
  std::vector<int> ranks_;
  std::size_t visited_ = 0;
  std::vector<std::pair<std::size_t, Node>> inserted_;
};

// Gives `node` another operator, without attributes. Its name and outputs stay.
void become(graph::Node& node, std::string op, std::vector<graph::TensorId> inputs);

// Makes `node` a copy of `other` but for its outputs.
void become(graph::Node& node, graph::Node other);

}  // namespace thimble::passes
