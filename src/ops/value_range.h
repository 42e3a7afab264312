// Limits on a small tensor whose value depends on data, such as "300 minus the number of boxes that survived".
// They give upper bounds for the shapes that are computed from it.
#pragma once

#include <optional>
#include <vector>

#include "ops/interpreter.h"

namespace thimble::ops {

// No list of sizes or axes is longer.
inline constexpr std::int64_t kMaxListElements = 4096;

// Element by element.
struct ValueRange {
  Value least;
  Value most;
};

// Follows the arithmetic back to constants and shapes; nothing if it leads anywhere else. The nodes before the tensor
// must have been through infer().
std::optional<ValueRange> find_value_range(const graph::Graph& graph, graph::TensorId id);

struct SizeLimit {
  graph::TensorId operand = graph::kNone;
  ValueRange range;
};

// The ranges of the operands that decide a node's sizes and are not constant, as far as they have one. With these, the
// node's bounds can be found again without the nodes before it. Most nodes have none.
std::vector<SizeLimit> find_size_limits(const graph::Graph& graph, const graph::Node& node);

}  // namespace thimble::ops
