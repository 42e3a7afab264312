// If and Loop, without subgraphs.
//
// The nodes of a branch or a body lie in the graph with all the others, so passes rewrite them, and files store them,
// without knowing. Control flow is in which values are needed:
//
//   y = If(condition, a, b)
//       One for each output of ONNX's If. Only the value that it picks is needed, so a branch is the nodes that
//       nothing else needs.
//   trip, going, carried... = LoopInputs()
//   last..., stacked... = Loop(most trips, condition, first..., trip, going, carried..., goes on, next..., items...)
//       The body is the nodes that depend on the LoopInputs. What it computes without them is computed once.
//
// Specialising resolves each If that shapes decide, and unrolls each Loop. What remains is Ifs on data.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace thimble::graph {

bool is_control_flow(const Node& node);
bool has_control_flow(const Graph& graph);

// The operands of a Loop by their roles. It refers to the node.
struct LoopParts {
  // Throws unless they add up. The attribute "carried" has the number of carried values.
  explicit LoopParts(const Node& loop);

  TensorId most_trips;  // These two may be kNone.
  TensorId condition;
  std::span<const TensorId> first;
  std::span<const TensorId> body_inputs;  // The trip's number, true, and the carried values.
  std::span<const TensorId> body_outputs;
  TensorId goes_on;  // These three divide the body's outputs.
  std::span<const TensorId> next;
  std::span<const TensorId> items;
};

// The Ifs of an unrolled loop have this attribute, with a number for the loop. Each one's condition is that some trip
// runs, which implies that all earlier trips ran, and later trips' conditions have greater ids.
inline constexpr std::string_view kUnrolledLoop = "unrolled_loop";

// A tensor of one bool, and the value that it must have.
struct Guard {
  TensorId condition = kNone;
  bool value = true;
  std::int64_t loop = -1;
};

// For each node of a specialised graph: what must hold for any of its results to be needed for `wanted`, as far as
// earlier nodes decide that. A run skips the node otherwise, because a branch that is not taken may be one that would
// fail. Empty if the graph has no If.
std::vector<std::vector<Guard>> find_guards(const Graph& graph, std::span<const TensorId> wanted);

}  // namespace thimble::graph
