// Reductions over axes, with the global pools, ArgMax and CumSum.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "ops/families/families.h"
#include "ops/float_rows.h"
#include "ops/loop.h"

namespace thimble::ops {
namespace {

bool is_global_pool(Op op) { return op == Op::GlobalAveragePool || op == Op::GlobalMaxPool; }
bool gives_index(Op op) { return op == Op::ArgMax || op == Op::ArgMin; }

Op reduction_of(Op op) {
  if (op == Op::GlobalAveragePool) return Op::ReduceMean;
  if (op == Op::GlobalMaxPool || op == Op::ArgMax) return Op::ReduceMax;
  return op == Op::ArgMin ? Op::ReduceMin : op;
}

unsigned reduced_axes(const Call& call) {
  const int rank = call.input().shape.rank();
  const unsigned all = (1U << rank) - 1;
  if (is_global_pool(call.op)) return all & ~3U;
  if (gives_index(call.op)) return 1U << call.axis(0);
  const unsigned named = call.has_input(1) ? axis_mask(resolve_axes(integer_list(call.input(1)), rank)) : 0;
  return named != 0 || call.flag("noop_with_empty_axes") ? named : all;
}

// The elements that are reduced to one.
struct Group {
  const TensorRef& in;
  const Loop& loop;
  std::int64_t start;

  void for_each(FunctionRef<void(std::int64_t)> body) const {
    loop.for_each([&](const Loop::Run& run) {
      for (std::int64_t i = 0; i < run.count; ++i) body(start + run.at(0, i));
    });
  }

  // The place of the greatest or least element in the input, and its position in the group.
  std::pair<std::int64_t, std::int64_t> find_extreme(bool greatest, bool prefers_last) const {
    std::pair<std::int64_t, std::int64_t> best{start, 0};
    std::int64_t position = 0;
    for_each([&](std::int64_t place) {
      const int order = compare_elements(in, place, best.first);
      if (order == 0 ? prefers_last : (order > 0) == greatest) best = {place, position};
      ++position;
    });
    return best;
  }
};

void store_extreme_of_nothing(const TensorRef& out, std::int64_t to, bool greatest) {
  const double limit = (greatest ? -1 : 1) * std::numeric_limits<double>::infinity();
  if (out.type == DataType::boolean) return set_integer(out, to, greatest ? 0 : 1);
  is_real(out.type) ? set_real(out, to, limit) : set_quantised(out, to, limit, 0);
}

void store_extreme(const Call& call, const Group& group, std::int64_t to) {
  const bool greatest = reduction_of(call.op) == Op::ReduceMax;
  if (group.loop.count() == 0) return store_extreme_of_nothing(call.output(), to, greatest);
  const bool prefers_last = call.op != reduction_of(call.op) && call.flag("select_last_index");
  const auto [place, position] = group.find_extreme(greatest, prefers_last);
  gives_index(call.op) ? set_integer(call.output(), to, position) : copy_element(call.output(), to, group.in, place);
}

double reduce_as_reals(Op op, const Group& group) {
  double shift = 0;
  if (op == Op::ReduceLogSumExp && group.loop.count() > 0) {
    shift = real_at(group.in, group.find_extreme(true, false).first);
    if (std::isinf(shift)) return shift;
  }
  double sum = 0;
  group.for_each([&](std::int64_t place) {
    const double x = real_at(group.in, place);
    sum += op == Op::ReduceL1          ? std::abs(x)
           : op == Op::ReduceL2        ? x * x
           : op == Op::ReduceLogSumExp ? std::exp(x - shift)
                                       : x;
  });
  if (op == Op::ReduceMean) return sum / static_cast<double>(group.loop.count());
  return op == Op::ReduceL1 ? sum : op == Op::ReduceL2 ? std::sqrt(sum) : shift + std::log(sum);
}

void reduce_group(const Call& call, const Group& group, std::int64_t to) {
  const Op op = reduction_of(call.op);
  if (op == Op::ReduceMax || op == Op::ReduceMin) return store_extreme(call, group, to);
  if (op != Op::ReduceSum && op != Op::ReduceSumSquare && op != Op::ReduceProd) {
    return set_real(call.output(), to, reduce_as_reals(op, group));
  }
  Accumulator total(group.in.type, op == Op::ReduceProd ? 1 : 0);
  group.for_each([&](std::int64_t place) {
    if (op == Op::ReduceProd) return total.multiply(group.in, place);
    op == Op::ReduceSum ? total.add(group.in, place) : total.add_product(group.in, place, group.in, place);
  });
  total.store(call.output(), to);
}

void reduce_plainly(const Call& call, unsigned axes) {
  const Shape& shape = call.input().shape;
  const Shape strides = strides_of(shape);
  Shape kept = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) kept[axis] = (axes >> axis & 1U) != 0 ? 1 : shape[axis];
  Loop within;
  for (int axis = 0; axis < shape.rank(); ++axis) within.add_axis(kept[axis] == 1 ? shape[axis] : 1, {strides[axis]});
  Loop(kept, {&kept, &shape}).for_each(call.pool(), 4 * within.count(), [&](const Loop::Run& run) {
    for (std::int64_t i = 0; i < run.count; ++i) reduce_group(call, {call.input(), within, run.at(1, i)}, run.at(0, i));
  });
}

bool has_tuned_form(Op op) {
  op = reduction_of(op);
  return op == Op::ReduceSum || op == Op::ReduceMean || op == Op::ReduceMax || op == Op::ReduceMin;
}

// Nothing unless the axes are neighbours.
std::optional<AxisSplit> split_around(const Shape& shape, unsigned axes) {
  if (axes == 0) return std::nullopt;
  const int begin = __builtin_ctz(axes);
  const int count = __builtin_popcount(axes);
  if (axes >> begin != (1U << count) - 1) return std::nullopt;
  return AxisSplit(shape, begin, begin + count);
}

// Reduces `count` neighbouring lines.
void reduce_lines(Op op, const AxisSplit& split, const float* in, float* out, std::int64_t count) {
  const Op step = op == Op::ReduceMax ? Op::Max : op == Op::ReduceMin ? Op::Min : Op::Add;
  if (split.inner == 1) {
    *out = (step == Op::Max ? most_of_row : step == Op::Min ? least_of_row : sum_of_row)(in, split.length);
  } else {
    std::copy_n(in, count, out);
    for (std::int64_t i = 1; i < split.length; ++i) combine_row(step, out, out, 1, in + i * split.inner, 1, count);
  }
  const auto length = static_cast<float>(split.length);
  if (op == Op::ReduceMean) combine_row(Op::Div, out, out, 1, &length, 0, count);
}

// Positions of extremes, which reduce_lines() has left in `extremes`. A line of nothing but NaN gets 0.
void locate_in_lines(const AxisSplit& split, const float* in, const float* extremes, std::int64_t* out,
                     std::int64_t count) {
  for (std::int64_t line = 0; line < count; ++line) {
    std::int64_t i = 0;
    while (i < split.length && in[i * split.inner + line] != extremes[line]) ++i;
    out[line] = i < split.length ? i : 0;
  }
}

void reduce_floats(const Call& call, const AxisSplit& split) {
  for_each_strip(call.pool(), split, [&](std::int64_t line, std::int64_t count) {
    const float* in = floats_of(call.input()) + split.start_of(line);
    if (!gives_index(call.op))
      return reduce_lines(reduction_of(call.op), split, in, floats_of(call.output()) + line, count);
    float extremes[kMaxStripLines];
    reduce_lines(reduction_of(call.op), split, in, extremes, count);
    locate_in_lines(split, in, extremes, static_cast<std::int64_t*>(call.output().data) + line, count);
  });
}

void infer_reduce(Call& call) {
  if (is_global_pool(call.op)) call.require_rank(0, 3);
  const Shape& from = call.input().shape;
  const unsigned axes = reduced_axes(call);
  call.flag("select_last_index");
  Shape shape;
  for (int axis = 0; axis < from.rank(); ++axis) {
    const bool is_reduced = (axes >> axis & 1U) != 0;
    if (!is_reduced || call.flag("keepdims", true)) shape.push_back(is_reduced ? 1 : from[axis]);
    if (is_reduced && from[axis] == 0 && gives_index(call.op)) fail("an empty axis has no extreme");
  }
  call.set_output(gives_index(call.op) ? DataType::int64 : call.input().type, shape);
}

void run_reduce(const Call& call) {
  const unsigned axes = reduced_axes(call);
  const std::optional<AxisSplit> split = split_around(call.input().shape, axes);
  const bool is_tuned = call.simd != nullptr && call.input().type == DataType::float32 && has_tuned_form(call.op) &&
                        split && split->length > 0 && !call.flag("select_last_index");
  is_tuned ? reduce_floats(call, *split) : reduce_plainly(call, axes);
}

void infer_running_sum(Call& call) {
  if (count_of(call.input(1)) != 1) fail("its axis must be a single value");
  infer_like_input(call);
}

void run_running_sum(const Call& call) {
  const TensorRef& in = call.input();
  const AxisSplit split(in.shape, resolve_axis(integer_at(call.input(1), 0), in.shape.rank()));
  const bool exclusive = call.flag("exclusive");
  const bool reverse = call.flag("reverse");
  for (std::int64_t line = 0; line < split.lines(); ++line) {
    Accumulator sum(in.type);
    for (std::int64_t i = 0; i < split.length; ++i) {
      const std::int64_t place = split.start_of(line) + (reverse ? split.length - 1 - i : i) * split.inner;
      if (exclusive) sum.store(call.output(), place);
      sum.add(in, place);
      if (!exclusive) sum.store(call.output(), place);
    }
  }
}

}  // namespace

Definition define_reduce(Op op) {
  if (op == Op::CumSum) return {infer_running_sum, run_running_sum};
  return {infer_reduce, run_reduce, has_tuned_form(op), operand(1)};
}

}  // namespace thimble::ops
