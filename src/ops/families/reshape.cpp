// Operators that keep the bytes and change at most the shape.
#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "ops/families/families.h"

namespace thimble::ops {
namespace {

void infer_reshape(Call& call) {
  const Shape& from = call.input().shape;
  const Shape asked = integer_list(call.input(1));
  const Shape least = call.is_known(1) ? asked : integer_list(call.least[1]);
  Shape shape = asked;
  int free_axis = -1;
  bool is_fixed = call.is_known(1);
  std::int64_t others = 1;
  for (int axis = 0; axis < asked.rank(); ++axis) {
    if (asked[axis] < 0) {
      if (asked[axis] != -1 || free_axis >= 0) fail("{} is not a valid shape", asked.to_string());
      free_axis = axis;
      is_fixed = false;
    } else if (asked[axis] == 0 && !call.flag("allowzero")) {
      if (axis >= from.rank()) fail("{} has no axis {} to keep", from.to_string(), axis);
      shape[axis] = from[axis];
      others = checked_multiply(others, from[axis]);
      is_fixed = false;
    } else {
      // The free axis is longest when the others are shortest.
      others = checked_multiply(others, call.bounded ? std::max<std::int64_t>(least[axis], 1) : asked[axis]);
    }
  }
  const std::int64_t count = from.element_count();
  if (free_axis >= 0) shape[free_axis] = others == 0 ? 0 : count / others;
  if (!call.agree(shape.element_count(), count)) fail("cannot reshape {} to {}", from.to_string(), asked.to_string());
  call.set_output(call.input().type, shape);
  if (is_fixed) call.outputs_are_bounds = false;
}

void infer_flatten(Call& call) {
  const int rank = call.input().shape.rank();
  const int axis = call.node.integer("axis", 1) == rank ? rank : call.axis(1);
  const AxisSplit split(call.input().shape, axis, rank);
  call.set_output(call.input().type, {split.outer, split.length});
}

void infer_squeeze(Call& call) {
  const Shape& from = call.input().shape;
  const unsigned named = call.has_input(1) ? axis_mask(resolve_axes(integer_list(call.input(1)), from.rank())) : 0;
  Shape shape;
  for (int axis = 0; axis < from.rank(); ++axis) {
    const bool removed = named == 0 ? from[axis] == 1 : (named >> axis & 1U) != 0;
    if (!removed) shape.push_back(from[axis]);
    if (removed && !call.agree(from[axis], 1)) fail("axis {} of {} is not of size 1", axis, from.to_string());
  }
  call.set_output(call.input().type, shape);
}

void infer_unsqueeze(Call& call) {
  const Shape& from = call.input().shape;
  const Shape axes = integer_list(call.input(1));
  Shape shape = joined(from, axes);
  const unsigned added = axis_mask(resolve_axes(axes, shape.rank()));
  for (int axis = 0, next = 0; axis < shape.rank(); ++axis) shape[axis] = (added >> axis & 1U) != 0 ? 1 : from[next++];
  call.set_output(call.input().type, shape);
}

void infer_dropout(Call& call) {
  call.require_one_element(2);
  if (call.has_input(2) && integer_at(call.input(2), 0) != 0) fail("training mode is not implemented");
  infer_like_input(call);
  call.set_output(DataType::boolean, call.input().shape, 1);
}

void run_copy(const Call& call) {
  copy_all(call.output(), call.input());
  if (call.has_output(1)) std::memset(call.output(1).data, 1, bytes_of(call.output(1)));  // Dropout's mask.
}

}  // namespace

Definition define_reshape(Op op) {
  switch (op) {
    case Op::Reshape:
      return {.infer = infer_reshape, .run = run_copy, .tuned = true, .size_operands = operand(1)};
    case Op::Flatten:
      return {infer_flatten, run_copy, true};
    case Op::Squeeze:
      return {infer_squeeze, run_copy, true, operand(1)};
    case Op::Unsqueeze:
      return {infer_unsqueeze, run_copy, true, operand(1)};
    case Op::Dropout:
      return {infer_dropout, run_copy, true, operand(2)};
    default:
      return {infer_like_input, run_copy, true};
  }
}

}  // namespace thimble::ops
