// One node on values in memory, in the reference arithmetic.
#pragma once

#include <span>
#include <vector>

#include "ops/interpreter.h"
#include "ops/operator.h"

namespace thimble::ops {

// Zeros. Its storage is never null, even when it is empty.
Value make_value(DataType type, const graph::Shape& shape);

// The tensor must be constant.
Value read_constant(const graph::Tensor& tensor);

// Operators write only to their outputs, so a const value is safe as an input.
TensorRef ref_of(const Value& value);

// One input and one result for each of the node's operands; those that it leaves out are ignored, or empty.
std::vector<Value> evaluate(const graph::Node& node, std::span<const Value> inputs);
std::vector<Value> evaluate(const graph::Node& node, std::span<const TensorRef> inputs);

}  // namespace thimble::ops
