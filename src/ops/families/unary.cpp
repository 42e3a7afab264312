// The operators that apply a UnaryFunction to each element.
#include "ops/families/families.h"
#include "ops/loop.h"
#include "ops/unary_function.h"

namespace thimble::ops {
namespace {

// These must be exact for integers that a double cannot hold.
bool has_integer_form(Op op) { return op == Op::Abs || op == Op::BitwiseNot || op == Op::Neg || op == Op::Relu; }

std::int64_t apply_to_integer(Op op, std::int64_t x, bool is_negative) {
  if (op == Op::BitwiseNot) return ~x;
  if (op == Op::Relu) return is_negative ? 0 : x;
  return op == Op::Neg || is_negative ? static_cast<std::int64_t>(0 - static_cast<std::uint64_t>(x)) : x;
}

void infer_unary(Call& call) {
  UnaryFunction::of(call.op, call.node);
  if (call.op == Op::Not) call.require_type(0, DataType::boolean);
  if (call.op == Op::BitwiseNot) call.require_integers(0);
  const bool is_test = call.op == Op::IsInf || call.op == Op::IsNaN;
  call.set_output(is_test ? DataType::boolean : call.input().type, call.input().shape);
}

void run_unary(const Call& call) {
  const TensorRef& in = call.input();
  const TensorRef& out = call.output();
  const UnaryFunction function = UnaryFunction::of(call.op, call.node);
  const bool as_integers = !is_real(in.type) && has_integer_form(call.op);
  const bool as_floats = call.simd != nullptr && in.type == DataType::float32 && out.type == in.type;
  parallel_for(call.pool(), count_of(in), 2, [&](std::int64_t begin, std::int64_t end, int) {
    if (as_floats) return function.apply(*call.simd, floats_of(in) + begin, floats_of(out) + begin, end - begin);
    for (std::int64_t i = begin; i < end; ++i) {
      if (as_integers) {
        set_integer(out, i, apply_to_integer(call.op, integer_at(in, i), real_at(in, i) < 0));
      } else {
        set_real(out, i, function(real_at(in, i)));
      }
    }
  });
}

}  // namespace

Definition define_unary(Op op) { return {infer_unary, run_unary, UnaryFunction{op}.is_tuned()}; }

}  // namespace thimble::ops
