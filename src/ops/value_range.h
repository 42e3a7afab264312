// Limits on a small tensor whose value depends on data, such as "300 minus the number of boxes that survived".
// They give upper bounds for the shapes that are computed from it.
#pragma once

#include <optional>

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

}  // namespace thimble::ops
