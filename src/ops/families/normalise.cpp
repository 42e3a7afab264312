// The normalisations, all in float32 and for inference only.
#include <algorithm>
#include <cmath>

#include "ops/families/combine.h"
#include "ops/families/families.h"
#include "ops/float_rows.h"
#include "ops/loop.h"

namespace thimble::ops {
namespace {

float epsilon_of(const Call& call) { return call.node.real("epsilon", 1e-5F); }

struct Moments {
  float mean;
  float inverse_deviation;
};

// Two passes, because the mean of squares minus the squared mean can cancel.
Moments moments_of(const float* values, std::int64_t count, float epsilon, bool centred = true) {
  const float mean = centred ? sum_of_row(values, count) / static_cast<float>(count) : 0;
  return {mean, 1 / std::sqrt(sum_of_squares(values, mean, count) / static_cast<float>(count) + epsilon)};
}

void require_floats(const Call& call) {
  for (std::size_t index = 0; index < call.inputs.size(); ++index) call.require_type(index, DataType::float32);
}

std::int64_t groups_of(const Call& call) {
  return call.op == Op::GroupNormalization ? call.node.integer("num_groups", 0) : call.input().shape[1];
}

void infer_by_channel(Call& call) {
  require_floats(call);
  call.require_rank(0, 2);
  if (call.flag("training_mode")) fail("training mode is not implemented");
  const std::int64_t channels = call.input().shape[1];
  for (std::size_t index = 1; index < call.inputs.size(); ++index) {
    if (call.agree(count_of(call.input(index)), channels)) continue;
    fail("input {} has {} values for {} channels", index, count_of(call.input(index)), channels);
  }
  if (groups_of(call) < 1 || !call.agree(channels % groups_of(call), 0)) {
    fail("{} channels do not divide into {} groups", channels, groups_of(call));
  }
  infer_like_input(call);
}

// Batch, instance and group normalisation differ only in where the moments come from.
void run_by_channel(const Call& call) {
  const AxisSplit split(call.input().shape, 1);
  const std::int64_t groups = groups_of(call);
  const std::int64_t planes = split.length / groups;
  const float epsilon = epsilon_of(call);
  const float* in = floats_of(call.input());
  const auto value = [&](std::size_t index, std::int64_t plane) {
    return floats_of(call.inputs[index])[plane % split.length];
  };
  parallel_for(call.pool(), split.outer * groups, planes * split.inner, [&](std::int64_t begin, std::int64_t end, int) {
    for (std::int64_t first = begin * planes; first < end * planes; first += planes) {
      const Moments moments = call.op == Op::BatchNormalization
                                  ? Moments{value(3, first), 1 / std::sqrt(value(4, first) + epsilon)}
                                  : moments_of(in + first * split.inner, planes * split.inner, epsilon);
      for (std::int64_t plane = first; plane < first + planes; ++plane) {
        rescale_row(floats_of(call.output()) + plane * split.inner, in + plane * split.inner, moments.mean,
                    moments.inverse_deviation * value(1, plane), value(2, plane), split.inner);
      }
    }
  });
}

void infer_by_layer(Call& call) {
  require_floats(call);
  Shape shape = call.input().shape;
  for (const std::size_t index : {1, 2}) require_broadcasts_to(call, index, shape);
  infer_like_input(call);
  for (int axis = call.axis(-1); axis < shape.rank(); ++axis) shape[axis] = 1;
  for (const std::size_t index : {1, 2}) call.set_output(DataType::float32, shape, index);
}

void run_by_layer(const Call& call) {
  const TensorRef& out = call.output();
  const AxisSplit split(out.shape, call.axis(-1), out.shape.rank());
  const float epsilon = epsilon_of(call);
  parallel_for(call.pool(), split.outer, 2 * split.length, [&](std::int64_t begin, std::int64_t end, int) {
    for (std::int64_t row = begin; row < end; ++row) {
      const float* in = floats_of(call.input()) + row * split.length;
      const Moments moments = moments_of(in, split.length, epsilon, call.op == Op::LayerNormalization);
      rescale_row(floats_of(out) + row * split.length, in, moments.mean, moments.inverse_deviation, 0, split.length);
      if (call.has_output(1)) floats_of(call.output(1))[row] = moments.mean;
      if (call.has_output(2)) floats_of(call.output(2))[row] = moments.inverse_deviation;
    }
  });
  combine_tensors(call, Op::Mul, out, out, call.input(1));
  if (call.has_input(2)) combine_tensors(call, Op::Add, out, out, call.input(2));
}

void infer_unit_length(Call& call) {
  require_floats(call);
  call.axis(-1);
  const std::int64_t order = call.node.integer("p", 2);
  if (order != 1 && order != 2) fail("a norm of order {} is not implemented", order);
  infer_like_input(call);
}

void run_unit_length(const Call& call) {
  const AxisSplit split(call.input().shape, call.axis(-1));
  const bool is_euclidean = call.node.integer("p", 2) == 2;
  for (std::int64_t line = 0; line < split.lines(); ++line) {
    const float* in = floats_of(call.input()) + split.start_of(line);
    float* out = floats_of(call.output()) + split.start_of(line);
    const std::int64_t end = split.length * split.inner;
    double norm = 0;
    for (std::int64_t i = 0; i < end; i += split.inner) norm += is_euclidean ? double{in[i]} * in[i] : std::abs(in[i]);
    if (is_euclidean) norm = std::sqrt(norm);
    for (std::int64_t i = 0; i < end; i += split.inner) out[i] = norm == 0 ? 0 : static_cast<float>(in[i] / norm);
  }
}

void infer_local_response(Call& call) {
  require_floats(call);
  call.require_rank(0, 2);
  if (call.node.integer("size", 0) < 1) fail("its size must be at least 1");
  infer_like_input(call);
}

void run_local_response(const Call& call) {
  const AxisSplit split(call.input().shape, 1);
  const std::int64_t size = call.node.integer("size", 0);
  const float factor = call.node.real("alpha", 1e-4F) / static_cast<float>(size);
  const float exponent = -call.node.real("beta", 0.75F);
  const float bias = call.node.real("bias", 1);
  parallel_for(call.pool(), split.outer * split.length, 8 * split.inner,
               [&](std::int64_t begin, std::int64_t end, int) {
                 for (std::int64_t plane = begin; plane < end; ++plane) {
                   const std::int64_t first = -std::min((size - 1) / 2, plane % split.length) * split.inner;
                   const std::int64_t last = std::min(size / 2, split.length - 1 - plane % split.length) * split.inner;
                   const float* in = floats_of(call.input()) + plane * split.inner;
                   float* out = floats_of(call.output()) + plane * split.inner;
                   for (std::int64_t i = 0; i < split.inner; ++i) {
                     float sum = 0;
                     for (std::int64_t at = i + first; at <= i + last; at += split.inner) sum += in[at] * in[at];
                     out[i] = in[i] * std::pow(bias + factor * sum, exponent);
                   }
                 }
               });
}

}  // namespace

Definition define_normalise(Op op) {
  if (op == Op::LayerNormalization || op == Op::RMSNormalization) return {infer_by_layer, run_by_layer, true};
  if (op == Op::LpNormalization) return {infer_unit_length, run_unit_length};
  if (op == Op::LRN) return {infer_local_response, run_local_response};
  return {infer_by_channel, run_by_channel, true};
}

}  // namespace thimble::ops
