#include "graph/control_flow.h"

#include <algorithm>
#include <optional>

#include "base/error.h"

namespace thimble::graph {
namespace {

constexpr std::size_t kMostGuards = 64;

using Guards = std::vector<Guard>;

// Leaves in `guards` what holds whenever either they or the others do.
void weaken(std::optional<Guards>& guards, const Guards& others) {
  if (!guards) {
    guards = others;
    return;
  }
  Guards shared;
  for (const Guard& guard : *guards) {
    const auto match = std::ranges::find_if(others, [&](const Guard& other) {
      return other.loop == guard.loop &&
             (guard.loop >= 0 || (other.condition == guard.condition && other.value == guard.value));
    });
    if (match != others.end()) shared.push_back({std::min(guard.condition, match->condition), guard.value, guard.loop});
  }
  guards = std::move(shared);
}

// Those under which the node needs one of its inputs.
Guards guards_of_input(const Node& node, std::size_t index, Guards guards) {
  if (node.op != "If" || index == 0) return guards;
  const Guard guard{node.inputs[0], index == 1, node.integer(kUnrolledLoop, -1)};
  if (guard.loop >= 0 && !guard.value) return guards;
  guards.push_back(guard);
  if (guards.size() > kMostGuards)
    fail("branches that data decides lie more than {} deep, which is the limit", kMostGuards);
  return guards;
}

}  // namespace

bool is_control_flow(const Node& node) { return node.op == "If" || node.op == "Loop" || node.op == "LoopInputs"; }

bool has_control_flow(const Graph& graph) { return std::ranges::any_of(graph.nodes, is_control_flow); }

LoopParts::LoopParts(const Node& loop) : most_trips(loop.input(0)), condition(loop.input(1)) {
  const std::span<const TensorId> all = loop.inputs;
  const auto carried = static_cast<std::size_t>(loop.integer("carried", -1));
  if (carried > all.size() || all.size() < 3 * carried + 5 || loop.outputs.size() > all.size() - 2 * carried - 5 ||
      std::ranges::count(all.subspan(2), kNone) != 0) {
    fail("its inputs and outputs do not match those of its body");
  }
  first = all.subspan(2, carried);
  body_inputs = all.subspan(2 + carried, 2 + carried);
  body_outputs = all.subspan(4 + 2 * carried);
  goes_on = body_outputs[0];
  next = body_outputs.subspan(1, carried);
  items = body_outputs.subspan(1 + carried);
}

std::vector<Guards> find_guards(const Graph& graph, std::span<const TensorId> wanted) {
  if (!has_control_flow(graph)) return {};
  std::vector<std::optional<Guards>> of_tensors(graph.tensors.size());
  for (const TensorId id : wanted) of_tensors[id].emplace();
  std::vector<Guards> of_nodes(graph.nodes.size());
  std::vector<bool> comes_later(graph.tensors.size());
  for (std::size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    std::optional<Guards> guards;
    for (const TensorId output : node.outputs) {
      if (output == kNone) continue;
      comes_later[output] = true;
      if (of_tensors[output]) weaken(guards, *of_tensors[output]);
    }
    if (!guards) continue;
    std::erase_if(*guards, [&](const Guard& guard) { return comes_later[guard.condition]; });
    for (std::size_t input = 0; input < node.inputs.size(); ++input) {
      if (node.inputs[input] != kNone) weaken(of_tensors[node.inputs[input]], guards_of_input(node, input, *guards));
    }
    of_nodes[index] = std::move(*guards);
  }
  return of_nodes;
}

}  // namespace thimble::graph
