// Recognises elementwise nodes, and groups of them that together are one function of one tensor.
#pragma once

#include <optional>
#include <vector>

#include "program/lower/builder.h"

namespace thimble::program {

// Of a node whose other operands, if it has any, are constant scalars.
std::optional<kernels::Unary> unary_of(const graph::Graph& graph, const graph::Node& node);

std::optional<kernels::Binary> binary_of(const graph::Node& node);

struct Function {
  Elementwise step;
  std::vector<const graph::Node*> nodes;  // The last one's output is the result, and nothing else reads the others'.
};

// The longest function of `node`'s first input that starts with `node`, which has a unary_of().
// After a FakeQuantize there are so few values that any elementwise arithmetic on them becomes a table.
Function function_from(const Builder& builder, const graph::Node& node, const kernels::Unary& first);

// The same for a node without a unary_of(); nothing unless it is a function of its first input alone.
std::optional<Function> general_function_from(const Builder& builder, const graph::Node& node);

}  // namespace thimble::program
