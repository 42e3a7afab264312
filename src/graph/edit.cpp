#include "graph/edit.h"

#include <numeric>

#include "base/error.h"

namespace thimble::graph {
namespace {

constexpr int kUndefined = -1;
constexpr int kGiven = -2;  // An input or a constant.

template <class T>
Tensor constant_tensor(DataType type, const Shape& shape, std::span<const T> values) {
  return {.type = type, .shape = shape, .constant = make_constant(std::as_bytes(values))};
}

// The index of the node that makes each tensor.
std::vector<int> find_producers(const Graph& graph) {
  std::vector<int> producers(graph.tensors.size(), kUndefined);
  const auto define = [&](TensorId id, int producer) {
    if (id == kNone) return;
    if (producers[id] != kUndefined) fail("the tensor \"{}\" is defined twice", graph.tensor(id).name);
    producers[id] = producer;
  };
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (graph.tensor(id).constant) define(id, kGiven);
  }
  for (const Port& input : graph.inputs) define(input.tensor, kGiven);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const TensorId output : graph.nodes[index].outputs) define(output, index);
  }
  return producers;
}

// Depth first, with a stack of its own because a chain of nodes can be very long.
std::vector<int> sorted_order(const Graph& graph, const std::vector<int>& producers) {
  enum class State : char { waiting, open, placed };
  std::vector<State> states(graph.nodes.size(), State::waiting);
  std::vector<int> stack(graph.nodes.size());
  std::iota(stack.rbegin(), stack.rend(), 0);
  std::vector<int> order;
  while (!stack.empty()) {
    const int index = stack.back();
    const Node& node = graph.nodes[index];
    if (states[index] != State::waiting) {
      if (states[index] == State::open) order.push_back(index);
      states[index] = State::placed;
      stack.pop_back();
      continue;
    }
    states[index] = State::open;
    for (const TensorId input : node.inputs) {
      if (input == kNone || producers[input] == kGiven) continue;
      if (producers[input] == kUndefined) {
        fail("{} reads \"{}\", which nothing defines", describe_node(graph, node), graph.tensor(input).name);
      }
      if (states[producers[input]] == State::open) fail("{} depends on itself", describe_node(graph, node));
      stack.push_back(producers[input]);
    }
  }
  return order;
}

}  // namespace

Tensor scalar_tensor(float value) { return constant_tensor<float>(DataType::float32, {}, {&value, 1}); }

Tensor scalar_tensor(std::int64_t value) { return constant_tensor<std::int64_t>(DataType::int64, {}, {&value, 1}); }

Tensor list_tensor(std::span<const float> values) {
  return constant_tensor(DataType::float32, {std::ssize(values)}, values);
}

Tensor list_tensor(std::span<const std::int64_t> values) {
  return constant_tensor(DataType::int64, {std::ssize(values)}, values);
}

void erase_attribute(Node& node, std::string_view key) {
  std::erase_if(node.attributes, [&](const auto& attribute) { return attribute.first == key; });
}

std::string describe_node(const Graph& graph, const Node& node) {
  const bool use_output = node.name.empty() && !node.outputs.empty() && node.outputs[0] != kNone;
  return format("node \"{}\" ({})", use_output ? graph.tensor(node.outputs[0]).name : node.name, node.op);
}

void sort_nodes(Graph& graph) {
  const std::vector<int> producers = find_producers(graph);
  for (const Port& output : graph.outputs) {
    if (producers[output.tensor] == kUndefined) fail("nothing defines the output \"{}\"", output.name);
  }
  const std::vector<int> order = sorted_order(graph, producers);
  if (std::ranges::is_sorted(order)) return;
  std::vector<Node> nodes;
  nodes.reserve(order.size());
  for (const int index : order) nodes.push_back(std::move(graph.nodes[index]));
  graph.nodes = std::move(nodes);
}

void remove_unused(Graph& graph) {
  std::vector<char> is_needed(graph.tensors.size());
  const auto is_unused = [&](const Node& node) {
    return std::ranges::none_of(node.outputs, [&](TensorId id) { return id != kNone && is_needed[id]; });
  };
  for (const Port& output : graph.outputs) is_needed[output.tensor] = true;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (is_unused(*node)) continue;
    for (const TensorId input : node->inputs) {
      if (input != kNone) is_needed[input] = true;
    }
  }
  std::erase_if(graph.nodes, is_unused);
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (!is_needed[id]) graph.tensor(id).constant.reset();
  }
}

void remove_identities(Graph& graph) {
  std::vector<TensorId> source(graph.tensors.size());
  std::iota(source.begin(), source.end(), 0);
  for (Node& node : graph.nodes) {
    for (TensorId& input : node.inputs) {
      if (input != kNone) input = source[input];
    }
    const bool is_identity = node.op == "Identity" && node.input(0) != kNone && node.outputs.size() == 1;
    if (is_identity && node.outputs[0] != kNone) source[node.outputs[0]] = node.inputs[0];
  }
  std::vector<char> is_port(graph.tensors.size());
  for (const Port& input : graph.inputs) is_port[input.tensor] = true;
  for (const Port& output : graph.outputs) is_port[output.tensor] = true;
  for (Port& output : graph.outputs) {
    if (is_port[source[output.tensor]]) continue;
    output.tensor = source[output.tensor];
    is_port[output.tensor] = true;
  }
  remove_unused(graph);
}

void remove_unused_tensors(Graph& graph) {
  std::vector<TensorId> new_ids(graph.tensors.size(), kNone);
  TensorId count = 0;
  const auto renumber = [&](TensorId& id) {
    if (id == kNone) return;
    if (new_ids[id] == kNone) new_ids[id] = count++;
    id = new_ids[id];
  };
  for (Port& input : graph.inputs) renumber(input.tensor);
  for (Node& node : graph.nodes) {
    std::ranges::for_each(node.inputs, renumber);
    std::ranges::for_each(node.outputs, renumber);
  }
  for (Port& output : graph.outputs) renumber(output.tensor);

  std::vector<Tensor> tensors(count);
  for (TensorId id = 0; id < std::ssize(new_ids); ++id) {
    if (new_ids[id] != kNone) tensors[new_ids[id]] = std::move(graph.tensor(id));
  }
  graph.tensors = std::move(tensors);
  graph.nodes.shrink_to_fit();
}

}  // namespace thimble::graph
