// Functions of one element: activations, rounding, trigonometry.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <optional>

#include "kernels/kernel_set.h"
#include "ops/families/families.h"
#include "ops/loop.h"

namespace thimble::ops {
namespace {

// An operator with its attributes, of which none has more than two.
struct Function {
  Op op;
  double alpha = 0;
  double beta = 0;
};

Function function_of(const Call& call) {
  const graph::Node& node = call.node;
  switch (call.op) {
    case Op::Celu:
    case Op::Elu:
    case Op::Swish:
    case Op::ThresholdedRelu:
      return {call.op, node.real("alpha", 1)};
    case Op::Gelu:
      return {call.op, static_cast<double>(choice(node, "approximate", "none tanh"))};
    case Op::HardSigmoid:
      return {call.op, node.real("alpha", 0.2F), node.real("beta", 0.5F)};
    case Op::IsInf:
      return {call.op, call.flag("detect_negative", true) ? 1.0 : 0.0, call.flag("detect_positive", true) ? 1.0 : 0.0};
    case Op::LeakyRelu:
      return {call.op, node.real("alpha", 0.01F)};
    case Op::Selu:
      return {call.op, node.real("alpha", 1.67326319F), node.real("gamma", 1.05070102F)};
    case Op::Shrink:
      return {call.op, node.real("lambd", 0.5F), node.real("bias", 0)};
    default:
      return {call.op};
  }
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

double gelu(double x, bool by_tanh) {
  constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const double curve =
      by_tanh ? std::tanh(kRootOfTwoOverPi * (x + 0.044715 * x * x * x)) : std::erf(x / std::numbers::sqrt2);
  return 0.5 * x * (1 + curve);
}

double apply(const Function& function, double x) {
  const auto [op, alpha, beta] = function;
  // clang-format off
  switch (op) {
    case Op::Abs: return std::abs(x);
    case Op::Acos: return std::acos(x);
    case Op::Acosh: return std::acosh(x);
    case Op::Asin: return std::asin(x);
    case Op::Asinh: return std::asinh(x);
    case Op::Atan: return std::atan(x);
    case Op::Atanh: return std::atanh(x);
    case Op::Ceil: return std::ceil(x);
    case Op::Celu: return std::max(x, 0.0) + std::min(alpha * std::expm1(x / alpha), 0.0);
    case Op::Cos: return std::cos(x);
    case Op::Cosh: return std::cosh(x);
    case Op::Elu: return x < 0 ? alpha * std::expm1(x) : x;
    case Op::Erf: return std::erf(x);
    case Op::Exp: return std::exp(x);
    case Op::Floor: return std::floor(x);
    case Op::Gelu: return gelu(x, alpha != 0);
    case Op::HardSigmoid: return std::clamp(alpha * x + beta, 0.0, 1.0);
    case Op::HardSwish: return x * std::clamp(x / 6 + 0.5, 0.0, 1.0);
    case Op::IsInf: return std::isinf(x) ? (x < 0 ? alpha : beta) : 0;
    case Op::IsNaN: return std::isnan(x) ? 1 : 0;
    case Op::LeakyRelu: return x < 0 ? alpha * x : x;
    case Op::Log: return std::log(x);
    case Op::Mish: return x * std::tanh(softplus(x));
    case Op::Neg: return -x;
    case Op::Not: return x == 0 ? 1 : 0;
    case Op::Reciprocal: return 1 / x;
    case Op::Relu: return std::max(x, 0.0);
    case Op::Round: return std::nearbyint(x);
    case Op::Selu: return beta * (x > 0 ? x : alpha * std::expm1(x));
    case Op::Shrink: return x < -alpha ? x + beta : x > alpha ? x - beta : 0;
    case Op::Sigmoid: return sigmoid(x);
    case Op::Sign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case Op::Sin: return std::sin(x);
    case Op::Sinh: return std::sinh(x);
    case Op::Softplus: return softplus(x);
    case Op::Softsign: return x / (1 + std::abs(x));
    case Op::Sqrt: return std::sqrt(x);
    case Op::Swish: return x * sigmoid(alpha * x);
    case Op::Tan: return std::tan(x);
    case Op::Tanh: return std::tanh(x);
    default: return x > alpha ? x : 0;  // ThresholdedRelu
  }
  // clang-format on
}

// These must be exact for integers that a double cannot hold.
bool has_integer_form(Op op) { return op == Op::Abs || op == Op::BitwiseNot || op == Op::Neg || op == Op::Relu; }

std::int64_t apply_to_integer(Op op, std::int64_t x, bool is_negative) {
  if (op == Op::BitwiseNot) return ~x;
  if (op == Op::Relu) return is_negative ? 0 : x;
  return op == Op::Neg || is_negative ? static_cast<std::int64_t>(0 - static_cast<std::uint64_t>(x)) : x;
}

std::optional<kernels::Unary> simd_form_of(const Function& function) {
  using Form = kernels::Function;
  const auto alpha = static_cast<float>(function.alpha);
  // clang-format off
  switch (function.op) {
    case Op::Erf: return {{Form::erf}};
    case Op::Exp: return {{Form::exp}};
    case Op::Gelu: return {{alpha != 0 ? Form::gelu_tanh : Form::gelu}};
    case Op::HardSigmoid: return {{Form::hard_sigmoid, alpha, static_cast<float>(function.beta)}};
    case Op::HardSwish: return {{Form::hard_swish}};
    case Op::LeakyRelu: return {{Form::leaky_relu, alpha}};
    case Op::Neg: return {{Form::affine, -1, -0.0F}};
    case Op::Relu: return {{Form::clamp, 0, std::numeric_limits<float>::infinity()}};
    case Op::Sigmoid: return {{Form::sigmoid}};
    case Op::Tanh: return {{Form::tanh}};
    default: return std::nullopt;
  }
  // clang-format on
}

void infer_unary(Call& call) {
  function_of(call);
  if (call.op == Op::Not) call.require_type(0, DataType::boolean);
  if (call.op == Op::BitwiseNot) call.require_integers(0);
  const bool is_test = call.op == Op::IsInf || call.op == Op::IsNaN;
  call.set_output(is_test ? DataType::boolean : call.input().type, call.input().shape);
}

void run_unary(const Call& call) {
  const TensorRef& in = call.input();
  const TensorRef& out = call.output();
  const Function function = function_of(call);
  const bool as_integers = !is_real(in.type) && has_integer_form(call.op);
  const auto simd_form = call.simd != nullptr && in.type == DataType::float32 ? simd_form_of(function) : std::nullopt;
  parallel_for(call.pool(), count_of(in), 2, [&](std::int64_t begin, std::int64_t end, int) {
    if (simd_form) {
      call.simd->unary(*simd_form, {1, static_cast<int>(end - begin)}, {floats_of(in) + begin},
                       {floats_of(out) + begin});
      return;
    }
    for (std::int64_t i = begin; i < end; ++i) {
      if (as_integers) {
        set_integer(out, i, apply_to_integer(call.op, integer_at(in, i), real_at(in, i) < 0));
      } else {
        set_real(out, i, apply(function, real_at(in, i)));
      }
    }
  });
}

}  // namespace

Definition define_unary(Op op) { return {infer_unary, run_unary, simd_form_of({op}).has_value()}; }

}  // namespace thimble::ops
