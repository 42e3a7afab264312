// Arithmetic, comparison and logic between tensors that broadcast to each other.
#include <cmath>

#include "ops/families/combine.h"
#include "ops/families/families.h"
#include "ops/float_rows.h"
#include "ops/loop.h"

namespace thimble::ops {
namespace {

bool is_comparison(Op op) {
  return op == Op::Equal || op == Op::Greater || op == Op::GreaterOrEqual || op == Op::Less || op == Op::LessOrEqual;
}

bool is_logic(Op op) { return op == Op::And || op == Op::Or || op == Op::Xor; }

bool is_bitwise(Op op) {
  return op == Op::BitShift || op == Op::BitwiseAnd || op == Op::BitwiseOr || op == Op::BitwiseXor;
}

struct Function {
  Op op;
  bool variant = false;  // For Mod, `fmod`; for BitShift, to the right.
};

template <class T>
bool compare(Op op, T a, T b) {
  if (op == Op::Equal) return a == b;
  if (op == Op::Greater) return a > b;
  if (op == Op::GreaterOrEqual) return a >= b;
  return op == Op::Less ? a < b : a <= b;
}

// The remainder of a truncating division, moved to the divisor's side of zero.
template <class T>
T floored(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

double apply_to_reals(Function function, double a, double b) {
  // clang-format off
  switch (function.op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Mod: return function.variant ? std::fmod(a, b) : floored(std::fmod(a, b), b);
    case Op::Pow: return std::pow(a, b);
    case Op::Min: return b < a || std::isnan(b) ? b : a;
    case Op::Max: return b > a || std::isnan(b) ? b : a;
    case Op::PRelu: return a < 0 ? a * b : a;
    default: return compare(function.op, a, b) ? 1 : 0;
  }
  // clang-format on
}

// Holds every int64 and every uint64, and their sums and quotients.
using Wide = __int128;

Wide wide_at(const TensorRef& tensor, std::int64_t index) {
  const std::int64_t value = integer_at(tensor, index);
  return tensor.type == DataType::uint64 ? Wide{static_cast<std::uint64_t>(value)} : Wide{value};
}

Wide wrapped_product(Wide a, Wide b) { return Wide{static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b)}; }

Wide integer_power(Wide base, Wide exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  Wide result = 1;
  for (; exponent != 0; exponent /= 2) {
    if (exponent % 2 != 0) result = wrapped_product(result, base);
    base = wrapped_product(base, base);
  }
  return result;
}

Wide apply_to_integers(Function function, Wide a, Wide b) {
  // clang-format off
  switch (function.op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return wrapped_product(a, b);
    case Op::Div: return a / b;
    case Op::Mod: return function.variant ? a % b : floored(a % b, b);
    case Op::Pow: return integer_power(a, b);
    case Op::Min: return b < a ? b : a;
    case Op::Max: return b > a ? b : a;
    case Op::PRelu: return a < 0 ? wrapped_product(a, b) : a;
    case Op::And: case Op::BitwiseAnd: return a & b;
    case Op::Or: case Op::BitwiseOr: return a | b;
    case Op::Xor: case Op::BitwiseXor: return a ^ b;
    case Op::BitShift:
      if (b < 0 || b > 63) return function.variant && a < 0 ? -1 : 0;
      return function.variant ? a >> b : wrapped_product(a, Wide{1} << b);
    default: return compare(function.op, a, b) ? 1 : 0;
  }
  // clang-format on
}

void apply(Function function, const TensorRef& out, std::int64_t out_index, const TensorRef& a, std::int64_t a_index,
           const TensorRef& b, std::int64_t b_index) {
  if (is_real(a.type) || is_real(b.type)) {
    set_real(out, out_index, apply_to_reals(function, real_at(a, a_index), real_at(b, b_index)));
  } else {
    const Wide result = apply_to_integers(function, wide_at(a, a_index), wide_at(b, b_index));
    set_integer(out, out_index, static_cast<std::int64_t>(result));
  }
}

void combine(const Call& call, Function function, const TensorRef& out, const TensorRef& a, const TensorRef& b) {
  const Loop loop(out.shape, {&out.shape, &a.shape, &b.shape});
  if (a.type == DataType::float32 && b.type == DataType::float32 && has_row_form(function.op)) {
    loop.for_each(call.pool(), 1, [&](const Loop::Run& run) {
      combine_row(function.op, floats_of(out) + run.start[0], floats_of(a) + run.start[1], run.step[1],
                  floats_of(b) + run.start[2], run.step[2], run.count);
    });
    return;
  }
  loop.for_each(call.pool(), 4, [&](const Loop::Run& run) {
    for (std::int64_t i = 0; i < run.count; ++i) apply(function, out, run.at(0, i), a, run.at(1, i), b, run.at(2, i));
  });
}

Function function_of(const Call& call) {
  if (call.op == Op::Mod) return {call.op, call.flag("fmod")};
  if (call.op == Op::BitShift) return {call.op, choice(call.node, "direction", "LEFT RIGHT") == 1};
  return {call.op == Op::Sum || call.op == Op::Mean ? Op::Add : call.op};
}

void infer_binary(Call& call) {
  function_of(call);
  if (is_logic(call.op)) call.require_type(0, DataType::boolean);
  if (is_bitwise(call.op)) call.require_integers(0);
  Shape shape = call.input().shape;
  if (call.op == Op::PRelu) require_broadcasts_to(call, 1, shape);
  for (std::size_t index = 1; index < call.inputs.size(); ++index) {
    if (call.op != Op::Pow) call.require_type(index, call.input().type);
    shape = broadcast(call, shape, call.input(index).shape);
  }
  call.set_output(is_comparison(call.op) ? DataType::boolean : call.input().type, shape);
}

void require_no_zero(const TensorRef& divisors) {
  for (std::int64_t i = 0, count = count_of(divisors); i < count; ++i) {
    if (integer_at(divisors, i) == 0) fail("an integer is divided by zero");
  }
}

void run_binary(const Call& call) {
  const TensorRef& out = call.output();
  const TensorRef& a = call.input();
  if (call.inputs.size() == 1) return copy_all(out, a);
  const TensorRef& b = call.input(1);
  if ((call.op == Op::Div || call.op == Op::Mod) && !is_real(b.type)) require_no_zero(b);
  if (call.op == Op::Pow && count_of(b) == 1 && real_at(b, 0) == 2) return combine(call, {Op::Mul}, out, a, a);

  const Function function = function_of(call);
  combine(call, function, out, a, b);
  for (std::size_t index = 2; index < call.inputs.size(); ++index) combine(call, function, out, out, call.input(index));
  if (call.op == Op::Mean) {
    auto count = static_cast<float>(call.inputs.size());
    combine(call, {Op::Div}, out, out, {DataType::float32, {}, &count});
  }
}

void infer_clip(Call& call) {
  for (const std::size_t limit : {1, 2}) {
    call.require_type(limit, call.input().type);
    call.require_one_element(limit);
  }
  infer_like_input(call);
}

void run_clip(const Call& call) {
  const TensorRef* source = &call.input();
  for (const std::size_t limit : {1, 2}) {
    if (!call.has_input(limit)) continue;
    combine(call, {limit == 1 ? Op::Max : Op::Min}, call.output(), *source, {source->type, {}, call.input(limit).data});
    source = &call.output();
  }
  copy_all(call.output(), *source);
}

void infer_where(Call& call) {
  call.require_type(0, DataType::boolean);
  call.require_type(2, call.input(1).type);
  call.set_output(call.input(1).type,
                  broadcast(call, call.input().shape, broadcast(call, call.input(1).shape, call.input(2).shape)));
}

void run_where(const Call& call) {
  const TensorRef& out = call.output();
  const auto* condition = static_cast<const std::uint8_t*>(call.input().data);
  const Loop loop(out.shape, {&call.input().shape, &call.input(1).shape, &call.input(2).shape, &out.shape});
  loop.for_each(call.pool(), 2, [&](const Loop::Run& run) {
    for (std::int64_t i = 0; i < run.count; ++i) {
      const std::size_t chosen = condition[run.at(0, i)] != 0 ? 1 : 2;
      copy_element(out, run.at(3, i), call.inputs[chosen], run.at(chosen, i));
    }
  });
}

}  // namespace

void combine_elements(Op op, const TensorRef& out, std::int64_t out_index, const TensorRef& a, std::int64_t a_index,
                      const TensorRef& b, std::int64_t b_index) {
  apply({op}, out, out_index, a, a_index, b, b_index);
}

void combine_tensors(const Call& call, Op op, const TensorRef& out, const TensorRef& a, const TensorRef& b) {
  combine(call, {op}, out, a, b);
}

Definition define_binary(Op op) {
  if (op == Op::Clip) return {infer_clip, run_clip, true};
  if (op == Op::Where) return {infer_where, run_where};
  return {infer_binary, run_binary, has_row_form(op) || op == Op::Sum || op == Op::Mean};
}

}  // namespace thimble::ops
