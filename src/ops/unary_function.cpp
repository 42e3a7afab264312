#include "ops/unary_function.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "ops/families/families.h"
#include "ops/float_rows.h"
#include "ops/registry.h"

namespace thimble::ops {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

double gelu(double x, bool by_tanh) {
  constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const double curve =
      by_tanh ? std::tanh(kRootOfTwoOverPi * (x + 0.044715 * x * x * x)) : std::erf(x / std::numbers::sqrt2);
  return 0.5 * x * (1 + curve);
}

bool follows_from_exp(Op op) { return op == Op::Elu || op == Op::Mish || op == Op::Selu; }

void apply_through_exp(const UnaryFunction& function, const kernels::KernelSet& simd, const float* in, float* out,
                       std::int64_t count) {
  constexpr std::int64_t kChunk = 256;
  float powers[kChunk];
  for (std::int64_t done = 0; done < count; done += kChunk) {
    const std::int64_t length = std::min(count - done, kChunk);
    simd.unary({kernels::Function::exp}, {1, static_cast<int>(length)}, {in + done}, {powers});
    if (function.op == Op::Mish) {
      mish_row(out + done, in + done, powers, length);
    } else {
      const double gain = function.op == Op::Selu ? function.beta : 1;
      elu_row(out + done, in + done, powers, static_cast<float>(function.alpha), static_cast<float>(gain), length);
    }
  }
}

}  // namespace

std::optional<UnaryFunction> UnaryFunction::of(const graph::Node& node) {
  const std::optional<Op> op = find_op(node.op);
  if (!op || definition_of(*op).run != define_unary(*op).run) return std::nullopt;
  return of(*op, node);
}

UnaryFunction UnaryFunction::of(Op op, const graph::Node& node) {
  switch (op) {
    case Op::Celu:
    case Op::Elu:
    case Op::Swish:
    case Op::ThresholdedRelu:
      return {op, node.real("alpha", 1)};
    case Op::Gelu:
      return {op, static_cast<double>(choice(node, "approximate", "none tanh"))};
    case Op::HardSigmoid:
      return {op, node.real("alpha", 0.2F), node.real("beta", 0.5F)};
    case Op::IsInf:
      return {op, node.integer("detect_negative", 1) != 0 ? 1.0 : 0.0,
              node.integer("detect_positive", 1) != 0 ? 1.0 : 0.0};
    case Op::LeakyRelu:
      return {op, node.real("alpha", 0.01F)};
    case Op::Selu:
      return {op, node.real("alpha", 1.67326319F), node.real("gamma", 1.05070102F)};
    case Op::Shrink:
      return {op, node.real("lambd", 0.5F), node.real("bias", 0)};
    default:
      return {op};
  }
}

double UnaryFunction::operator()(double x) const {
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
    case Op::Pow: return std::pow(x, alpha);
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

std::optional<kernels::Unary> UnaryFunction::simd_form() const {
  using Form = kernels::Function;
  const auto a = static_cast<float>(alpha);
  // clang-format off
  switch (op) {
    case Op::Erf: return {{Form::erf}};
    case Op::Exp: return {{Form::exp}};
    case Op::Gelu: return {{alpha != 0 ? Form::gelu_tanh : Form::gelu}};
    case Op::HardSigmoid: return {{Form::hard_sigmoid, a, static_cast<float>(beta)}};
    case Op::HardSwish: return {{Form::hard_swish}};
    case Op::LeakyRelu: return {{Form::leaky_relu, a}};
    case Op::Neg: return {{Form::affine, -1, -0.0F}};
    case Op::Relu: return {{Form::clamp, 0, std::numeric_limits<float>::infinity()}};
    case Op::Sigmoid: return {{Form::sigmoid}};
    case Op::Swish: return alpha == 1 ? std::optional(kernels::Unary{Form::silu}) : std::nullopt;
    case Op::Tanh: return {{Form::tanh}};
    default: return std::nullopt;
  }
  // clang-format on
}

bool UnaryFunction::is_tuned() const {
  return simd_form() || follows_from_exp(op) || op == Op::Abs || op == Op::Sqrt || (op == Op::Pow && alpha == 2);
}

void UnaryFunction::apply(const kernels::KernelSet& simd, const float* in, float* out, std::int64_t count) const {
  if (const auto form = simd_form()) return simd.unary(*form, {1, static_cast<int>(count)}, {in}, {out});
  if (follows_from_exp(op)) return apply_through_exp(*this, simd, in, out, count);
  if (op == Op::Abs) return magnitude_row(out, in, count);
  if (op == Op::Sqrt) return root_row(out, in, count);
  if (op == Op::Pow && alpha == 2) return combine_row(Op::Mul, out, in, 1, in, 1, count);
  for (std::int64_t i = 0; i < count; ++i) out[i] = static_cast<float>((*this)(in[i]));
}

void UnaryFunction::apply(const kernels::KernelSet* simd, float* values, std::int64_t count) const {
  if (simd != nullptr) return apply(*simd, values, values, count);
  for (std::int64_t i = 0; i < count; ++i) values[i] = static_cast<float>((*this)(values[i]));
}

}  // namespace thimble::ops
