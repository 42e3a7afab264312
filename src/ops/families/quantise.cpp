// Linear quantisation, and thimble's two operators that round to the same levels without leaving float32.
#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "ops/families/families.h"
#include "ops/float_rows.h"
#include "ops/loop.h"

namespace thimble::ops {
namespace {

// Which scale and zero point each element has: one for all, one for each position on an axis, or one for each block.
class Granularity {
 public:
  explicit Granularity(const Call& call) : split_(call.input().shape, 0, 0) {
    const Shape& shape = call.input().shape;
    const Shape& scales = call.input(1).shape;
    if (call.has_input(2) && count_of(call.input(2)) != scales.element_count()) {
      fail("it has {} scales and {} zero points", scales.element_count(), count_of(call.input(2)));
    }
    if (scales.element_count() == 1) return;
    const int axis = call.axis(1);
    split_ = AxisSplit(shape, axis);
    block_ = call.node.integer("block_size", 0);
    if (block_ < 0 || block_ > kMaxElements) fail("a block_size of {} is out of range", block_);
    Shape expected = block_ == 0 ? Shape{shape[axis]} : shape;
    if (block_ != 0) expected[axis] = divide_up(shape[axis], block_);
    if (scales != expected && !call.bounded) {
      fail("the scales are {}, and must be {}", scales.to_string(), expected.to_string());
    }
  }

  // How many elements from `index` on share its scale.
  std::int64_t run_from(std::int64_t index) const { return block_ != 0 ? 1 : split_.inner - index % split_.inner; }

  std::int64_t scale_of(std::int64_t index) const {
    const std::int64_t position = index / split_.inner % split_.length;
    if (block_ == 0) return position;
    const std::int64_t outer = index / split_.inner / split_.length;
    return (outer * divide_up(split_.length, block_) + position / block_) * split_.inner + index % split_.inner;
  }

 private:
  AxisSplit split_;
  std::int64_t block_ = 0;
};

void quantise(const TensorRef& out, const TensorRef& in, std::int64_t begin, std::int64_t end, float scale,
              std::int64_t zero) {
  for (std::int64_t i = begin; i < end; ++i) set_quantised(out, i, static_cast<float>(real_at(in, i)) / scale, zero);
}

void dequantise(const TensorRef& out, const TensorRef& in, std::int64_t begin, std::int64_t end, float scale,
                std::int64_t zero) {
  float* to = floats_of(out);
  if (in.type == DataType::uint8) {
    dequantise_row(to + begin, static_cast<const std::uint8_t*>(in.data) + begin, static_cast<int>(zero), scale,
                   end - begin);
  } else if (in.type == DataType::int8) {
    dequantise_row(to + begin, static_cast<const std::int8_t*>(in.data) + begin, static_cast<int>(zero), scale,
                   end - begin);
  } else {
    for (std::int64_t i = begin; i < end; ++i)
      to[i] = static_cast<float>(real_at(in, i) - static_cast<double>(zero)) * scale;
  }
}

void infer_linear(Call& call) {
  const Granularity granularity(call);
  call.require_type(1, DataType::float32);
  call.require_integers(2);
  if (call.op == Op::DequantizeLinear) {
    call.require_integers(0);
    call.require_type(2, call.input().type);
    return call.set_output(DataType::float32, call.input().shape);
  }
  const std::int64_t named = call.node.integer("output_dtype", 0);
  const DataType type = call.has_input(2) ? call.input(2).type : named != 0 ? computable_type(named) : DataType::uint8;
  if (is_real(type)) refuse_mode("output_dtype", graph::type_name(type));
  call.set_output(type, call.input().shape);
}

void run_linear(const Call& call) {
  const Granularity granularity(call);
  const auto convert = call.op == Op::QuantizeLinear ? quantise : dequantise;
  parallel_for(call.pool(), count_of(call.input()), 2, [&](std::int64_t begin, std::int64_t end, int) {
    while (begin < end) {
      const std::int64_t stop = std::min(begin + granularity.run_from(begin), end);
      const std::int64_t index = granularity.scale_of(begin);
      convert(call.output(), call.input(), begin, stop, floats_of(call.input(1))[index],
              call.has_input(2) ? integer_at(call.input(2), index) : 0);
      begin = stop;
    }
  });
}

struct Levels {
  float scale;
  std::int64_t zero_point;
  std::int64_t least = 0;
  std::int64_t most = 255;
};

// The uint8 levels that span the tensor's values and zero.
Levels levels_spanning(const TensorRef& tensor) {
  const float least = std::min(least_of_row(floats_of(tensor), count_of(tensor)), 0.0F);
  const float most = std::max(most_of_row(floats_of(tensor), count_of(tensor)), 0.0F);
  const float step = (most - least) / 255;  // A run flushes one that is subnormal to 0.
  const float scale = step == 0 ? 1 : step;
  const float zero_point = std::nearbyint(-least / scale);
  return {scale, zero_point > 0 ? static_cast<std::int64_t>(std::min(zero_point, 255.0F)) : 0};
}

void infer_dynamic(Call& call) {
  call.require_type(0, DataType::float32);
  call.set_output(DataType::uint8, call.input().shape);
  call.set_output(DataType::float32, {}, 1);
  call.set_output(DataType::uint8, {}, 2);
}

void run_dynamic(const Call& call) {
  const Levels levels = levels_spanning(call.input());
  parallel_for(call.pool(), count_of(call.input()), 4, [&](std::int64_t begin, std::int64_t end, int) {
    quantise(call.output(), call.input(), begin, end, levels.scale, levels.zero_point);
  });
  if (call.has_output(1)) set_real(call.output(1), 0, levels.scale);
  if (call.has_output(2)) set_integer(call.output(2), 0, levels.zero_point);
}

Levels levels_of_node(const graph::Node& node) {
  constexpr std::int64_t kLimit = 1 << 20;
  const Levels levels{node.real("scale", 1), node.integer("zero_point", 0), node.integer("min", 0),
                      node.integer("max", 255)};
  if (levels.least < -kLimit || levels.most > kLimit || levels.zero_point < levels.least ||
      levels.zero_point > levels.most) {
    fail("levels {} to {} with the zero point {} are out of range", levels.least, levels.most, levels.zero_point);
  }
  return levels;
}

void infer_fake(Call& call) {
  call.require_type(0, DataType::float32);
  levels_of_node(call.node);
  infer_like_input(call);
}

void run_fake(const Call& call) {
  const Levels levels = call.op == Op::FakeQuantize ? levels_of_node(call.node) : levels_spanning(call.input());
  parallel_for(call.pool(), count_of(call.input()), 1, [&](std::int64_t begin, std::int64_t end, int) {
    snap_row(floats_of(call.output()) + begin, floats_of(call.input()) + begin, levels.scale,
             static_cast<float>(levels.least - levels.zero_point), static_cast<float>(levels.most - levels.zero_point),
             end - begin);
  });
}

}  // namespace

Definition define_quantise(Op op) {
  if (op == Op::QuantizeLinear || op == Op::DequantizeLinear) return {infer_linear, run_linear};
  if (op == Op::DynamicQuantizeLinear) return {infer_dynamic, run_dynamic};
  return {infer_fake, run_fake, true};
}

}  // namespace thimble::ops
