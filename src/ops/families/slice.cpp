// Cutting tensors apart and putting them together.
#include <algorithm>

#include "base/arithmetic.h"
#include "ops/families/families.h"
#include "ops/loop.h"

namespace thimble::ops {
namespace {

void infer_concat(Call& call) {
  if (call.node.find("axis") == nullptr) fail("the attribute \"axis\" is missing");
  const int axis = call.axis(0);
  Shape shape = call.input().shape;
  for (std::size_t index = 1; index < call.inputs.size(); ++index) {
    call.require_type(index, call.input().type);
    const Shape& part = call.input(index).shape;
    bool fits = part.rank() == shape.rank();
    if (fits && part[axis] == 0) continue;  // The item of a loop's trip that did not run has no sizes to agree.
    for (int i = 0; fits && i < shape.rank(); ++i) {
      fits = i == axis || call.agree(shape[i], part[i]);
      shape[i] = i == axis ? shape[i] + part[i] : std::max(shape[i], part[i]);
    }
    if (!fits) fail("cannot join {} and {} along axis {}", call.input().shape.to_string(), part.to_string(), axis);
  }
  call.set_output(call.input().type, shape);
}

// `outer` blocks of `size` elements, with different gaps between them on the two sides.
Loop block_loop(std::int64_t outer, std::int64_t size, std::int64_t to_stride, std::int64_t from_stride) {
  Loop loop;
  loop.add_axis(outer, {to_stride, from_stride});
  loop.add_axis(size, {1, 1});
  return loop;
}

void run_concat(const Call& call) {
  const int axis = call.axis(0);
  const AxisSplit whole(call.output().shape, axis);
  std::int64_t start = 0;
  for (const TensorRef& part : call.inputs) {
    const std::int64_t size = part.shape[axis] * whole.inner;
    block_loop(whole.outer, size, whole.length * whole.inner, size).copy(call, call.output(), start, part, 0);
    start += size;
  }
}

std::int64_t split_length(const Call& call, std::int64_t extent, std::int64_t part) {
  if (call.has_input(1)) return integer_at(call.input(1), part);
  const std::int64_t even = divide_up(extent, std::ssize(call.outputs));
  return call.bounded ? even : std::clamp<std::int64_t>(extent - part * even, 0, even);
}

void infer_split(Call& call) {
  const int axis = call.axis(0);
  const std::int64_t parts = std::ssize(call.outputs);
  const std::int64_t asked = call.has_input(1) ? count_of(call.input(1)) : call.node.integer("num_outputs", parts);
  if (asked != parts) fail("it is asked for {} parts, and has {} outputs", asked, parts);
  Shape shape = call.input().shape;
  const std::int64_t extent = shape[axis];
  std::int64_t total = 0;
  for (std::int64_t part = 0; part < parts; ++part) {
    shape[axis] = split_length(call, extent, part);
    if (shape[axis] < 0) fail("a part has the size {}", shape[axis]);
    total = checked_add(total, shape[axis]);
    call.set_output(call.input().type, shape, part);
  }
  if (!call.agree(total, extent)) fail("the parts add up to {}, and the axis has {}", total, extent);
}

void run_split(const Call& call) {
  const AxisSplit whole(call.input().shape, call.axis(0));
  std::int64_t start = 0;
  for (std::int64_t part = 0; part < std::ssize(call.outputs); ++part) {
    const std::int64_t size = split_length(call, whole.length, part) * whole.inner;
    if (call.has_output(part)) {
      block_loop(whole.outer, size, size, whole.length * whole.inner)
          .copy(call, call.output(part), 0, call.input(), start);
    }
    start += size;
  }
}

struct Cut {
  std::int64_t first = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;
};

Cut cut_axis(std::int64_t extent, std::int64_t start, std::int64_t end, std::int64_t step) {
  if (step == 0) fail("a step is 0");
  if (extent == 0) return {};
  step = std::clamp(step, -extent, extent);
  const std::int64_t last = step > 0 ? extent : extent - 1;
  start = std::clamp<std::int64_t>(start < 0 ? start + extent : start, 0, last);
  end = std::clamp<std::int64_t>(end < 0 ? end + extent : end, step > 0 ? 0 : -1, last);
  const std::int64_t distance = step > 0 ? end - start : start - end;
  return {start, step, distance <= 0 ? 0 : divide_up(distance, std::abs(step))};
}

std::array<Cut, Shape::kMaxRank> cuts_of(const Call& call) {
  const Shape& shape = call.input().shape;
  std::array<Cut, Shape::kMaxRank> cuts;
  for (int axis = 0; axis < shape.rank(); ++axis) cuts[axis].count = shape[axis];
  const std::int64_t count = count_of(call.input(1));
  for (std::size_t index = 1; index < call.inputs.size(); ++index) {
    call.require_integers(index);
    if (call.has_input(index) && count_of(call.input(index)) != count) fail("its lists differ in length");
  }
  if (!call.is_known(1) || !call.is_known(2) || !call.is_known(4)) return cuts;

  const Shape axes = call.has_input(3) ? resolve_axes(integer_list(call.input(3)), shape.rank()) : Shape();
  for (int i = 0; i < count; ++i) {
    const int axis = resolve_axis(call.has_input(3) ? axes[i] : i, shape.rank());
    const std::int64_t start = integer_at(call.input(1), i);
    const std::int64_t end = integer_at(call.input(2), i);
    const std::int64_t step = call.has_input(4) ? integer_at(call.input(4), i) : 1;
    // Counted from opposite ends, a slice can be longer on a shorter axis.
    const bool can_grow = step > 0 ? start < 0 && end >= 0 && end < shape[axis] : start >= 0 && end < 0;
    if (!call.bounded || !can_grow) cuts[axis] = cut_axis(shape[axis], start, end, step);
  }
  return cuts;
}

void infer_slice(Call& call) {
  const auto cuts = cuts_of(call);
  Shape shape = call.input().shape;
  for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = cuts[axis].count;
  call.set_output(call.input().type, shape);
}

void run_slice(const Call& call) {
  const auto cuts = cuts_of(call);
  const Shape from = strides_of(call.input().shape);
  const Shape to = strides_of(call.output().shape);
  Loop loop;
  std::int64_t start = 0;
  for (int axis = 0; axis < from.rank(); ++axis) {
    loop.add_axis(cuts[axis].count, {to[axis], from[axis] * cuts[axis].step});
    start += from[axis] * cuts[axis].first;
  }
  loop.copy(call, call.output(), 0, call.input(), start);
}

}  // namespace

Definition define_slice(Op op) {
  if (op == Op::Concat) return {infer_concat, run_concat, true};
  if (op == Op::Split) return {.infer = infer_split, .run = run_split, .tuned = true, .size_operands = operand(1)};
  constexpr unsigned kLimits = operand(1) | operand(2) | operand(4);
  return {infer_slice, run_slice, true, operand(3), kLimits, kLimits};
}

}  // namespace thimble::ops
