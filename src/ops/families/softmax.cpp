// Softmax and its relatives, along one axis.
#include "ops/families/softmax.h"

#include <algorithm>
#include <cmath>

#include "ops/families/families.h"
#include "ops/float_rows.h"
#include "ops/loop.h"

namespace thimble::ops {
namespace {

// `out` may be `in`.
void softmax_line(Op op, const TensorRef& in, const TensorRef& out, const AxisSplit& split, std::int64_t line) {
  const std::int64_t first = split.start_of(line);
  const std::int64_t end = first + split.length * split.inner;
  std::int64_t best = first;
  for (std::int64_t i = first; i < end; i += split.inner) {
    if (compare_elements(in, i, best) > 0) best = i;
  }
  const double most = real_at(in, best);
  double others = 0;  // The greatest adds 1, which would swamp a tiny sum.
  for (std::int64_t i = first; i < end; i += split.inner) others += i == best ? 0 : std::exp(real_at(in, i) - most);
  const double log_sum = std::log1p(others);
  for (std::int64_t i = first; i < end; i += split.inner) {
    const double log_share = real_at(in, i) - most - log_sum;
    if (op == Op::Hardmax) {
      set_real(out, i, i == best ? 1 : 0);
    } else {
      set_real(out, i, op == Op::Softmax ? std::exp(log_share) : log_share);
    }
  }
}

void softmax_of_strip(const kernels::KernelSet& simd, const float* in, float* out, const AxisSplit& split,
                      std::int64_t count) {
  const kernels::Block strip{static_cast<int>(split.length), static_cast<int>(count)};
  float totals[kMaxStripLines];
  const auto reduce = [&](Op op, const float* rows) {
    std::copy_n(rows, count, totals);
    for (std::int64_t i = 1; i < split.length; ++i)
      combine_row(op, totals, totals, 1, rows + i * split.inner, 1, count);
  };
  reduce(Op::Max, in);
  simd.binary(kernels::Binary::subtract, strip, {in, split.inner}, {totals}, {out, split.inner});
  simd.unary({kernels::Function::exp}, strip, {out, split.inner}, {out, split.inner});
  reduce(Op::Add, out);
  simd.binary(kernels::Binary::divide, strip, {out, split.inner}, {totals}, {out, split.inner});
}

void infer_softmax(Call& call) {
  call.require_real(0);
  call.axis(-1);
  infer_like_input(call);
}

void run_softmax(const Call& call) {
  const AxisSplit split(call.input().shape, call.axis(-1));
  if (call.simd != nullptr && call.op == Op::Softmax && call.input().type == DataType::float32) {
    if (split.inner == 1) {
      return parallel_for(call.pool(), split.outer, 2 * split.length, [&](std::int64_t begin, std::int64_t end, int) {
        call.simd->softmax({static_cast<int>(end - begin), static_cast<int>(split.length)},
                           floats_of(call.input()) + begin * split.length,
                           floats_of(call.output()) + begin * split.length);
      });
    }
    return for_each_strip(call.pool(), split, [&](std::int64_t line, std::int64_t count) {
      const float* in = floats_of(call.input()) + split.start_of(line);
      float* out = floats_of(call.output()) + split.start_of(line);
      softmax_of_strip(*call.simd, in, out, split, count);
    });
  }
  parallel_for(call.pool(), split.lines(), 8 * split.length, [&](std::int64_t begin, std::int64_t end, int) {
    for (std::int64_t line = begin; line < end; ++line) softmax_line(call.op, call.input(), call.output(), split, line);
  });
}

}  // namespace

void softmax_rows(const kernels::KernelSet* simd, float* values, std::int64_t rows, std::int64_t length) {
  if (simd != nullptr) return simd->softmax({static_cast<int>(rows), static_cast<int>(length)}, values, values);
  const TensorRef tensor{DataType::float32, {rows, length}, values};
  for (std::int64_t row = 0; row < rows; ++row) softmax_line(Op::Softmax, tensor, tensor, {tensor.shape, 1}, row);
}

Definition define_softmax(Op op) { return {infer_softmax, run_softmax, op == Op::Softmax}; }

}  // namespace thimble::ops
