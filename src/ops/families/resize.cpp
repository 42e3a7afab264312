// Resize. Nearest neighbours are looked up in a table for each axis; the other filters go over one axis at a time.
#include <algorithm>
#include <cmath>

#include "ops/families/families.h"
#include "ops/float_rows.h"
#include "ops/loop.h"
#include "ops/resize_rule.h"

namespace thimble::ops {
namespace {

using Filter = ResizeRule::Filter;

constexpr std::int32_t kNoSource = -1;

float outside_value(const Call& call) { return call.node.real("extrapolation_value", 0); }

void resize_nearest(const Call& call, const ResizeRule& rule) {
  const TensorRef& in = call.input();
  const TensorRef& out = call.output();
  const Shape strides = strides_of(in.shape);
  const int last = out.shape.rank() - 1;
  std::array<const std::int32_t*, Shape::kMaxRank> offsets{};
  auto* next = call.shared_scratch<std::int32_t>();
  for (int axis = 0; axis <= last; ++axis) {
    offsets[axis] = next;
    for (std::int64_t i = 0; i < out.shape[axis]; ++i) {
      const std::optional<double> source = rule.changes(axis) ? rule.source_of(axis, i) : static_cast<double>(i);
      const std::int64_t index = source && rule.changes(axis) ? rule.nearest_to(axis, *source) : i;
      *next++ = source ? static_cast<std::int32_t>(index * strides[axis]) : kNoSource;
    }
  }
  const std::int64_t width = out.shape[last];
  const float outside = outside_value(call);
  parallel_for(call.pool(), count_of(out) / width, width, [&](std::int64_t begin, std::int64_t end, int) {
    for (std::int64_t row = begin; row < end; ++row) {
      std::int64_t start = 0;
      std::int64_t rest = row;
      for (int axis = last - 1; axis >= 0 && start != kNoSource; --axis) {
        const std::int32_t offset = offsets[axis][rest % out.shape[axis]];
        start = offset == kNoSource ? kNoSource : start + offset;
        rest /= out.shape[axis];
      }
      for (std::int64_t x = 0; x < width; ++x) {
        if (start == kNoSource || offsets[last][x] == kNoSource) {
          set_real(out, row * width + x, outside);
        } else {
          copy_element(out, row * width + x, in, start + offsets[last][x]);
        }
      }
    }
  });
}

struct Tap {
  std::int32_t index;
  float weight;
};

// The filter along one axis.
class ResizeTaps {
 public:
  ResizeTaps(const Call& call, const ResizeRule& rule, int axis)
      : rule_(rule),
        axis_(axis),
        extent_(call.input().shape[axis]),
        squeeze_(call.flag("antialias") && rule.output_shape()[axis] != 0 ? std::min(rule.scale(axis), 1.0) : 1.0),
        reach_(static_cast<std::int64_t>(std::ceil((rule.filter() == Filter::cubic ? 2 : 1) / squeeze_))),
        cubic_coefficient_(call.node.real("cubic_coeff_a", -0.75F)),
        excludes_outside_(call.flag("exclude_outside")) {}

  std::int64_t per_position() const { return 2 * reach_; }

  void fill(std::int64_t position, Tap* taps) const {
    const std::optional<double> source = rule_.source_of(axis_, position);
    taps[0].index = kNoSource;
    if (!source) return;
    const std::int64_t first = static_cast<std::int64_t>(std::floor(*source)) - reach_ + 1;
    double total = 0;
    for (std::int64_t i = 0; i < per_position(); ++i) total += weight_of(first + i, *source);
    for (std::int64_t i = 0; i < per_position(); ++i) {
      taps[i] = {static_cast<std::int32_t>(std::clamp<std::int64_t>(first + i, 0, extent_ - 1)),
                 static_cast<float>(total == 0 ? 0 : weight_of(first + i, *source) / total)};
    }
  }

 private:
  double weight_of(std::int64_t index, double source) const {
    if (excludes_outside_ && (index < 0 || index >= extent_)) return 0;
    const double distance = (static_cast<double>(index) - source) * squeeze_;
    return rule_.filter() == Filter::cubic ? cubic_weight(distance, cubic_coefficient_)
                                           : std::max(1 - std::abs(distance), 0.0);
  }

  const ResizeRule& rule_;
  int axis_;
  std::int64_t extent_;
  double squeeze_;
  std::int64_t reach_;
  double cubic_coefficient_;
  bool excludes_outside_;
};

// `in` has the shape `shape`, and `out` the same with the axis resized.
void filter_axis(const Call& call, const ResizeRule& rule, int axis, const Shape& shape, const float* in, float* out) {
  const ResizeTaps filter(call, rule, axis);
  const std::int64_t length = rule.output_shape()[axis];
  const std::int64_t tap_count = filter.per_position();
  auto* table = call.shared_scratch<Tap>();
  for (std::int64_t position = 0; position < length; ++position) filter.fill(position, table + position * tap_count);

  const AxisSplit split(shape, axis);
  const float outside = outside_value(call);
  Loop loop;
  loop.add_axis(split.outer, {length * split.inner, split.length * split.inner, 0});
  loop.add_axis(length, {split.inner, 0, tap_count});
  loop.for_each(call.pool(), split.inner * tap_count, [&](const Loop::Run& run) {
    for (std::int64_t i = 0; i < run.count; ++i) {
      float* to = out + run.at(0, i);
      const float* from = in + run.at(1, i);
      const std::span<const Tap> taps(table + run.at(2, i), tap_count);
      if (taps[0].index == kNoSource) {
        std::fill_n(to, split.inner, outside);
      } else if (split.inner == 1) {
        float sum = 0;
        for (const Tap& tap : taps) sum += tap.weight * from[tap.index];
        *to = sum;
      } else {
        std::fill_n(to, split.inner, 0.0F);
        for (const Tap& tap : taps) add_scaled_row(to, from + tap.index * split.inner, 1, tap.weight, split.inner);
      }
    }
  });
}

// The passes of a separable resize, innermost axis first. Scratch holds a table of taps, then the two buffers that the
// passes write in turn. Integers go through the buffers at both ends.
struct Passes {
  Passes(const Call& call, const ResizeRule& rule) : is_float(call.input().type == DataType::float32) {
    Shape shape = call.input().shape;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      if (rule.changes(axis)) axes.push_back(axis);
    }
    if (!is_float) buffer_floats[1] = shape.element_count();
    for (int pass = 0; pass < axes.rank(); ++pass) {
      const auto axis = static_cast<int>(axes[pass]);
      shape[axis] = rule.output_shape()[axis];
      table_taps = std::max(table_taps, shape[axis] * ResizeTaps(call, rule, axis).per_position());
      if (shape.element_count() > kMaxElements) fail("a partial result of {} is too large", shape.to_string());
      if (!writes_output(pass)) buffer_floats[pass % 2] = std::max(buffer_floats[pass % 2], shape.element_count());
    }
  }

  bool writes_output(int pass) const { return is_float && pass == axes.rank() - 1; }
  std::size_t scratch_bytes() const {
    return table_taps * sizeof(Tap) + (buffer_floats[0] + buffer_floats[1]) * sizeof(float);
  }
  float* buffer(const Call& call, int pass) const {
    return call.shared_scratch<float>() + table_taps * (sizeof(Tap) / sizeof(float)) + pass % 2 * buffer_floats[0];
  }

  bool is_float;
  Shape axes;
  std::int64_t table_taps = 0;
  std::array<std::int64_t, 2> buffer_floats{};
};

void resize_separably(const Call& call, const ResizeRule& rule) {
  const Passes passes(call, rule);
  const TensorRef& in = call.input();
  const TensorRef& out = call.output();
  if (passes.axes.rank() == 0) return copy_all(out, in);
  float* source = passes.is_float ? floats_of(in) : passes.buffer(call, 1);
  if (!passes.is_float) {
    for (std::int64_t i = 0, count = count_of(in); i < count; ++i) source[i] = static_cast<float>(real_at(in, i));
  }
  Shape shape = in.shape;
  for (int pass = 0; pass < passes.axes.rank(); ++pass) {
    const auto axis = static_cast<int>(passes.axes[pass]);
    float* target = passes.writes_output(pass) ? floats_of(out) : passes.buffer(call, pass);
    filter_axis(call, rule, axis, shape, source, target);
    shape[axis] = out.shape[axis];
    source = target;
  }
  if (passes.is_float) return;
  for (std::int64_t i = 0, count = count_of(out); i < count; ++i) set_quantised(out, i, source[i], 0);
}

void infer_resize(Call& call) {
  const ResizeRule rule(call);
  outside_value(call);
  call.set_output(call.input().type, rule.output_shape());
  if (rule.filter() == Filter::nearest) {
    call.scratch.shared_bytes = 0;
    for (const std::int64_t extent : rule.output_shape()) call.scratch.shared_bytes += extent * sizeof(std::int32_t);
    return;
  }
  if (graph::element_bytes(call.input().type) > 2) call.require_type(0, DataType::float32);
  call.scratch.shared_bytes = Passes(call, rule).scratch_bytes();
}

void run_resize(const Call& call) {
  const ResizeRule rule(call);
  rule.filter() == Filter::nearest ? resize_nearest(call, rule) : resize_separably(call, rule);
}

}  // namespace

Definition define_resize(Op /*op*/) {
  return {.infer = infer_resize, .run = run_resize, .size_operands = operand(2) | operand(3)};
}

}  // namespace thimble::ops
