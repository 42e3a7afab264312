#include "onnx/rewriter.h"

#include "base/error.h"
#include "graph/edit.h"

namespace thimble::onnx {

using graph::kNone;
using graph::TensorId;

void Rewriter::run(graph::Graph& graph, FunctionRef<void(Rewriter&, graph::Node&)> rewrite) {
  Rewriter rewriter(graph);
  rewriter.nodes_.reserve(graph.nodes.size());
  for (graph::Node& node : graph.nodes) {
    rewriter.current_ = &node;
    try {
      rewrite(rewriter, node);
    } catch (const Error& error) {
      fail("{}: {}", graph::describe_node(graph, node), error.what());
    }
    while (!node.inputs.empty() && node.inputs.back() == kNone) node.inputs.pop_back();
    while (!node.outputs.empty() && node.outputs.back() == kNone) node.outputs.pop_back();
    rewriter.nodes_.push_back(std::move(node));
  }
  graph.nodes = std::move(rewriter.nodes_);
}

const graph::Tensor* Rewriter::constant(TensorId id) const {
  return id != kNone && graph_.tensor(id).constant ? &graph_.tensor(id) : nullptr;
}

TensorId Rewriter::add(graph::Tensor constant) { return graph_.add(std::move(constant)); }

TensorId Rewriter::add_list(const std::vector<std::int64_t>& values) { return add(graph::list_tensor(values)); }

TensorId Rewriter::insert(std::string op, std::vector<TensorId> inputs, Attributes attributes) {
  while (!inputs.empty() && inputs.back() == kNone) inputs.pop_back();
  const TensorId output = graph_.add({.name = current_->name + "/" + op});
  nodes_.push_back({std::move(op), current_->name, std::move(inputs), {output}, std::move(attributes)});
  return output;
}

void replace(graph::Node& node, std::string op, std::vector<TensorId> inputs, Attributes attributes) {
  node.op = std::move(op);
  node.inputs = std::move(inputs);
  node.attributes = std::move(attributes);
}

}  // namespace thimble::onnx
