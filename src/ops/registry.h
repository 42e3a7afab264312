// From an operator's name to its definition.
#pragma once

#include <optional>
#include <string_view>

#include "ops/call.h"

namespace thimble::ops {

std::optional<Op> find_op(std::string_view name);

// Throws if the operator is unknown, or the node has the wrong number of operands.
Op checked_op(const graph::Node& node);

Definition definition_of(Op op);

// Throws the error again with the node's name in front.
[[noreturn]] void fail_at(const graph::Node& node, const Error& error);

}  // namespace thimble::ops
