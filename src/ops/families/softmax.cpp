// Softmax and its relatives, along one axis.
#include <cmath>

#include "ops/families/families.h"
#include "ops/loop.h"

namespace thimble::ops {
namespace {

void softmax_line(const Call& call, const AxisSplit& split, std::int64_t line) {
  const TensorRef& in = call.input();
  const std::int64_t first = split.start_of(line);
  const std::int64_t end = first + split.length * split.inner;
  std::int64_t best = first;
  for (std::int64_t i = first; i < end; i += split.inner) {
    if (compare_elements(in, i, best) > 0) best = i;
  }
  const double most = real_at(in, best);
  double sum = 0;
  for (std::int64_t i = first; i < end; i += split.inner) sum += std::exp(real_at(in, i) - most);
  const double log_sum = std::log(sum);
  for (std::int64_t i = first; i < end; i += split.inner) {
    const double log_share = real_at(in, i) - most - log_sum;
    if (call.op == Op::Hardmax) {
      set_real(call.output(), i, i == best ? 1 : 0);
    } else {
      set_real(call.output(), i, call.op == Op::Softmax ? std::exp(log_share) : log_share);
    }
  }
}

void infer_softmax(Call& call) {
  call.require_real(0);
  call.axis(-1);
  infer_like_input(call);
}

void run_softmax(const Call& call) {
  const AxisSplit split(call.input().shape, call.axis(-1));
  parallel_for(call.pool(), split.lines(), 8 * split.length, [&](std::int64_t begin, std::int64_t end, int) {
    for (std::int64_t line = begin; line < end; ++line) softmax_line(call, split, line);
  });
}

}  // namespace

Definition define_softmax(Op /*op*/) { return {infer_softmax, run_softmax}; }

}  // namespace thimble::ops
