#include "passes/fold.h"

#include <algorithm>

#include "graph/control_flow.h"
#include "ops/call.h"
#include "ops/evaluate.h"
#include "ops/recipe.h"
#include "ops/set_up.h"
#include "passes/unroll.h"

namespace thimble::passes {
namespace {

using graph::Graph;
using graph::kNone;
using graph::Node;
using graph::TensorId;

// Shapes, axes and scales are evaluated at once. Anything larger may be weights, which must stay unread.
constexpr std::int64_t kSmallElements = 2 * std::int64_t{graph::Shape::kMaxRank};

bool all_constant(const Graph& graph, const Node& node) {
  return std::ranges::all_of(node.inputs, [&](TensorId id) { return id == kNone || graph.tensor(id).constant; });
}

bool has_small_operands(const Graph& graph, const Node& node) {
  const auto fits = [&](TensorId id) {
    return id == kNone || graph.tensor(id).shape.element_count() <= kSmallElements;
  };
  return std::ranges::all_of(node.inputs, fits) && std::ranges::all_of(node.outputs, fits);
}

std::size_t output_bytes(const Graph& graph, const Node& node) {
  std::size_t bytes = 0;
  for (const TensorId id : node.outputs) {
    if (id != kNone) bytes += graph::tensor_bytes(graph.tensor(id).type, graph.tensor(id).shape);
  }
  return bytes;
}

bool is_cheap_to_evaluate(const Graph& graph, const Node& node) {
  std::size_t bytes = output_bytes(graph, node) + ops::make_kernel(graph, node)->scratch_bytes(1);
  for (const TensorId id : node.inputs) {
    if (id != kNone) bytes += ops::reading_bytes(*graph.tensor(id).constant);
  }
  return bytes <= ops::kMostSetUpBytes;
}

void set_outputs(Graph& graph, const Node& node, const std::vector<ops::Value>& values) {
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (node.outputs[index] == kNone) continue;
    graph::Tensor& tensor = graph.tensor(node.outputs[index]);
    tensor.shape = values[index].shape;
    tensor.shape_is_bound = false;
    tensor.constant = graph::make_constant(values[index].bytes);
  }
}

void evaluate_now(Graph& graph, const Node& node) {
  std::vector<ops::Value> inputs(node.inputs.size());
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (node.inputs[index] != kNone) inputs[index] = ops::read_constant(graph.tensor(node.inputs[index]));
  }
  set_outputs(graph, node, ops::evaluate(node, inputs));
}

void evaluate_when_read(Graph& graph, const Node& node) {
  for (std::size_t index = 0; index < node.outputs.size(); ++index) {
    if (node.outputs[index] != kNone) graph.tensor(node.outputs[index]).constant = ops::make_recipe(graph, node, index);
  }
}

// Makes the outputs of an inferred node constant if they can be. A result whose shape depends on its value cannot wait
// to be read, so it is either evaluated and added to `kept_bytes`, or left to run in the arena.
void fold(Graph& graph, const Node& node, std::size_t& kept_bytes) {
  const graph::Tensor& first = graph.tensor(node.inputs[0]);
  graph::Tensor& result = graph.tensor(node.outputs[0]);
  if ((node.op == "Shape" || node.op == "Size") && !first.shape_is_bound) {
    const ops::TensorRef measured{first.type, first.shape};
    return set_outputs(graph, node, ops::evaluate(node, std::span(&measured, 1)));
  }
  if (!all_constant(graph, node)) return;
  if (ops::only_reshapes(node) || (node.op == "Cast" && first.type == result.type)) {
    result.constant = first.constant;
  } else if (has_small_operands(graph, node) && is_cheap_to_evaluate(graph, node)) {
    evaluate_now(graph, node);
  } else if (!result.shape_is_bound) {
    evaluate_when_read(graph, node);
  } else if (kept_bytes + output_bytes(graph, node) <= ops::kMostSetUpBytes && is_cheap_to_evaluate(graph, node)) {
    evaluate_now(graph, node);
    kept_bytes += output_bytes(graph, node);
  }
}

bool is_folded(const Graph& graph, const Node& node) {
  return std::ranges::all_of(node.outputs, [&](TensorId id) { return id == kNone || graph.tensor(id).constant; });
}

// Drops the nodes that are folded or that no output needs, and the constants that only they read.
void drop_unused(Graph& graph) {
  std::vector<bool> needed(graph.tensors.size());
  for (const graph::Port& port : graph.outputs) needed[port.tensor] = true;
  const auto must_be_made = [&](TensorId id) { return id != kNone && needed[id] && !graph.tensor(id).constant; };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!std::ranges::any_of(node->outputs, must_be_made)) {
      node->outputs.clear();
      continue;
    }
    for (const TensorId id : node->inputs) {
      if (id != kNone) needed[id] = true;
    }
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.outputs.empty(); });
  for (std::size_t id = 0; id < needed.size(); ++id) {
    if (!needed[id]) graph.tensors[id].constant.reset();
  }
}

// So that the other branch's weights are dropped, and later passes see through the If.
void take_constant_branch(const Graph& graph, Node& node) {
  if (node.op != "If" || node.inputs.size() != 3 || node.inputs[0] == kNone) return;
  const graph::Tensor& condition = graph.tensor(node.inputs[0]);
  if (condition.type != DataType::boolean || !ops::is_cheap_to_read(condition.constant) ||
      condition.constant->size_bytes() != 1)
    return;
  node.inputs = {node.inputs[condition.constant->to_vector<char>().front() != 0 ? 1 : 2]};
  node.op = "Identity";
}

void set_input_shape(graph::Tensor& input, const graph::Port& port, const graph::Shape& shape) {
  bool fits = shape.rank() == input.shape.rank();
  std::int64_t room = ops::kMaxElements;
  for (int axis = 0; fits && axis < shape.rank(); ++axis) {
    fits = shape[axis] >= 0 && (input.shape[axis] == graph::Shape::kUnknown || input.shape[axis] == shape[axis]);
    room /= std::max<std::int64_t>(shape[axis], 1);
  }
  if (!fits) fail("the input \"{}\" is {}, and cannot be {}", port.name, input.shape.to_string(), shape.to_string());
  if (room == 0) {
    fail("the input \"{}\" would be {}, and the limit is {} elements", port.name, shape.to_string(), ops::kMaxElements);
  }
  input.shape = shape;
}

}  // namespace

void fold_constants(Graph& graph) {
  drop_unused(graph);
  std::size_t kept_bytes = 0;
  const bool has_branches = graph::has_control_flow(graph);
  for (Node& node : graph.nodes) {
    take_constant_branch(graph, node);
    if (!all_constant(graph, node) || is_folded(graph, node) || !ops::is_supported(node.op)) continue;
    if (graph::is_control_flow(node)) continue;
    try {
      ops::infer(graph, node);
      fold(graph, node, kept_bytes);
    } catch (const Error&) {
      // The node may be in a branch that is never taken. If it is needed, specialising fails in the same way.
      if (!has_branches) throw;
    }
  }
  drop_unused(graph);
}

Graph specialise(const Graph& graph, std::span<const graph::Shape> input_shapes) {
  if (input_shapes.size() != graph.inputs.size()) {
    fail("the model takes {} inputs, and was given {}", graph.inputs.size(), input_shapes.size());
  }
  Graph result = graph;
  for (std::size_t index = 0; index < input_shapes.size(); ++index) {
    set_input_shape(result.tensor(graph.inputs[index].tensor), graph.inputs[index], input_shapes[index]);
  }
  drop_unused(result);
  std::size_t kept_bytes = 0;
  const bool has_branches = graph::has_control_flow(result);
  const auto settle = [&](const Node& node) {
    ops::infer(result, node);
    try {
      fold(result, node, kept_bytes);
    } catch (const Error&) {
      // Such as an index out of range, in a trip that data may never reach. If it does, the run fails in the same way.
      if (!has_branches) throw;
    }
  };
  if (has_branches) {
    unroll(result, settle);
  } else {
    std::ranges::for_each(result.nodes, settle);
  }
  drop_unused(result);
  return result;
}

}  // namespace thimble::passes
