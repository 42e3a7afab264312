#include "passes/simplify/editor.h"

#include "base/error.h"
#include "graph/edit.h"
#include "graph/ranks.h"
#include "ops/operator.h"
#include "ops/recipe.h"
#include "ops/set_up.h"

namespace thimble::passes {

using graph::kNone;
using graph::Node;
using graph::TensorId;

Editor::Editor(graph::Graph& graph) : graph_(graph), uses_(graph), ranks_(graph::find_ranks(graph)) {}

void Editor::run(graph::Graph& graph, FunctionRef<void(Editor&, Node&)> rewrite) {
  Editor editor(graph);
  for (Node& node : graph.nodes) {
    try {
      if (!node.outputs.empty() && node.outputs[0] != kNone) rewrite(editor, node);
    } catch (const Error& error) {
      fail("{}: {}", graph::describe_node(graph, node), error.what());
    }
    ++editor.visited_;
  }
  editor.finish();
}

void Editor::finish() {
  if (!inserted_.empty()) {
    std::vector<Node> nodes;
    nodes.reserve(graph_.nodes.size() + inserted_.size());
    auto next = inserted_.begin();
    for (std::size_t index = 0; index < graph_.nodes.size(); ++index) {
      for (; next != inserted_.end() && next->first == index; ++next) nodes.push_back(std::move(next->second));
      nodes.push_back(std::move(graph_.nodes[index]));
    }
    graph_.nodes = std::move(nodes);
  }
  graph::remove_identities(graph_);
}

const Node* Editor::producer(TensorId id, std::string_view op) const {
  const Node* node = existed_at_start(id) ? uses_.producer(id) : nullptr;
  const bool matches = node != nullptr && !node->outputs.empty() && node->outputs[0] == id;
  return matches && graph::is_one_of(node->op, op) ? node : nullptr;
}

const Node* Editor::private_producer(TensorId id, std::string_view op) const {
  const Node* node = producer(id, op);
  const bool is_private = node != nullptr && uses_.readers(id).size() == 1 && !uses_.is_output(id);
  return is_private && node->outputs.size() == 1 ? node : nullptr;
}

int Editor::rank(TensorId id) const { return existed_at_start(id) ? ranks_[id] : graph::kUnknownRank; }

const graph::Tensor* Editor::constant(TensorId id) const {
  return id != kNone && graph_.tensor(id).constant ? &graph_.tensor(id) : nullptr;
}

const graph::Tensor* Editor::constant(TensorId id, DataType type) const {
  const graph::Tensor* tensor = constant(id);
  return tensor != nullptr && tensor->type == type ? tensor : nullptr;
}

std::optional<float> Editor::single_float(TensorId id) const {
  const graph::Tensor* tensor = constant(id, DataType::float32);
  if (tensor == nullptr || tensor->shape.element_count() != 1 || !ops::is_cheap_to_read(tensor->constant))
    return std::nullopt;
  return tensor->constant->to_vector<float>().front();
}

std::optional<std::vector<std::int64_t>> Editor::integers(TensorId id) const {
  const graph::Tensor* tensor = constant(id, DataType::int64);
  if (tensor == nullptr || tensor->shape.element_count() > 2 * graph::Shape::kMaxRank) return std::nullopt;
  if (!ops::is_cheap_to_read(tensor->constant)) return std::nullopt;
  return tensor->constant->to_vector<std::int64_t>();
}

TensorId Editor::derive(std::string op, std::vector<TensorId> inputs) {
  if (std::ranges::find(inputs, kNone) != inputs.end()) return kNone;
  const TensorId result = add_like(inputs.front());
  const Node node{std::move(op), "", std::move(inputs), {result}};
  ops::infer(graph_, node);
  graph_.tensor(result).constant = ops::make_recipe(graph_, node, 0);
  return graph_.tensor(result).constant ? result : kNone;
}

void become(Node& node, std::string op, std::vector<TensorId> inputs) {
  node.op = std::move(op);
  node.inputs = std::move(inputs);
  node.attributes.clear();
}

void become(Node& node, Node other) {
  other.outputs = std::move(node.outputs);
  node = std::move(other);
}

}  // namespace thimble::passes
