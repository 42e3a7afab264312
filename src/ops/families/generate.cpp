// Operators that make a tensor from a shape or a pattern.
#include <algorithm>
#include <cmath>

#include "ops/families/families.h"

namespace thimble::ops {
namespace {

Shape measure(const Call& call) {
  const Shape& shape = call.input().shape;
  if (call.op == Op::Size) return {shape.element_count()};
  const auto limit = [&](std::string_view key, int fallback) {
    const std::int64_t axis = call.node.integer(key, fallback);
    return static_cast<int>(std::clamp<std::int64_t>(axis < 0 ? axis + shape.rank() : axis, 0, shape.rank()));
  };
  const int start = limit("start", 0);
  return sub_shape(shape, start, std::max(start, limit("end", shape.rank())));
}

void infer_measure(Call& call) {
  call.set_output(DataType::int64, call.op == Op::Size ? Shape() : Shape{measure(call).rank()});
  call.outputs_are_bounds = false;
}

void run_measure(const Call& call) {
  const Shape extents = measure(call);
  std::ranges::copy(extents, static_cast<std::int64_t*>(call.output().data));
}

void infer_range(Call& call) {
  for (const std::size_t index : {0, 1, 2}) {
    call.require_type(index, call.input().type);
    if (count_of(call.input(index)) != 1) fail("input {} must be a single value", index);
  }
  const double delta = real_at(call.input(2), 0);
  if (delta == 0) fail("the step is 0");
  const TensorRef& start = delta < 0 || call.is_known(0) ? call.input(0) : call.least[0];
  const TensorRef& limit = delta > 0 || call.is_known(1) ? call.input(1) : call.least[1];
  double steps = (real_at(limit, 0) - real_at(start, 0)) / delta;
  if (start.type == DataType::float32) steps = static_cast<float>(steps);
  if (!(steps <= kMaxElements)) fail("the range has more than {} elements, which is the limit", kMaxElements);
  call.set_output(start.type, {static_cast<std::int64_t>(std::max(std::ceil(steps), 0.0))});
}

void run_range(const Call& call) {
  const TensorRef& out = call.output();
  for (std::int64_t i = 0; i < out.shape[0]; ++i) {
    if (is_real(out.type)) {
      set_real(out, i, real_at(call.input(), 0) + static_cast<double>(i) * real_at(call.input(2), 0));
    } else {
      const auto distance = static_cast<std::uint64_t>(integer_at(call.input(2), 0)) * i;
      set_integer(out, i, static_cast<std::int64_t>(integer_at(call.input(), 0) + distance));
    }
  }
}

void infer_eye(Call& call) {
  call.require_rank(0, 2, 2);
  const auto input_type = static_cast<std::int64_t>(call.input().type);
  call.set_output(computable_type(call.node.integer("dtype", input_type)), call.input().shape);
}

void run_eye(const Call& call) {
  const TensorRef& out = call.output();
  const std::int64_t diagonal = call.node.integer("k", 0);
  const std::int64_t columns = out.shape[1];
  for (std::int64_t i = 0, count = count_of(out); i < count; ++i) {
    set_integer(out, i, i % columns - i / columns == diagonal ? 1 : 0);
  }
}

void infer_trilu(Call& call) {
  call.require_rank(0, 2);
  call.require_one_element(1);
  infer_like_input(call);
}

void run_trilu(const Call& call) {
  const TensorRef& out = call.output();
  const std::int64_t diagonal = call.has_input(1) ? integer_at(call.input(1), 0) : 0;
  const bool keeps_upper = call.flag("upper", true);
  const std::int64_t rows = out.shape[out.shape.rank() - 2];
  const std::int64_t columns = out.shape[out.shape.rank() - 1];
  copy_all(out, call.input());
  for (std::int64_t i = 0, count = count_of(out); i < count; ++i) {
    const std::int64_t offset = i % columns - i / columns % rows;
    if (keeps_upper ? offset < diagonal : offset > diagonal) set_integer(out, i, 0);
  }
}

int one_hot_axis(const Call& call) {
  return resolve_axis(call.node.integer("axis", -1), call.input().shape.rank() + 1);
}

void infer_one_hot(Call& call) {
  if (count_of(call.input(1)) != 1 || count_of(call.input(2)) != 2) fail("it needs one depth and two values");
  const Shape& indices = call.input().shape;
  const int axis = one_hot_axis(call);
  Shape front = sub_shape(indices, 0, axis);
  front.push_back(integer_at(call.input(1), 0));
  call.set_output(call.input(2).type, joined(front, sub_shape(indices, axis, indices.rank())));
}

void run_one_hot(const Call& call) {
  const AxisSplit split(call.output().shape, one_hot_axis(call));
  for (std::int64_t line = 0; line < split.lines(); ++line) {
    const std::int64_t hot = integer_at(call.input(), line);
    for (std::int64_t i = 0; i < split.length; ++i) {
      const bool is_hot = hot == i || hot == i - split.length;
      copy_element(call.output(), split.start_of(line) + i * split.inner, call.input(2), is_hot ? 1 : 0);
    }
  }
}

}  // namespace

Definition define_generate(Op op) {
  switch (op) {
    case Op::Range:
      return {infer_range, run_range, false, operand(2), operand(0) | operand(1)};
    case Op::EyeLike:
      return {infer_eye, run_eye};
    case Op::Trilu:
      return {infer_trilu, run_trilu};
    case Op::OneHot:
      return {.infer = infer_one_hot, .run = run_one_hot, .size_operands = operand(1)};
    default:
      return {infer_measure, run_measure, true};
  }
}

}  // namespace thimble::ops
