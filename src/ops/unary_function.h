// A function of one value with its attributes: an activation, a rounding, a piece of trigonometry.
#pragma once

#include <cstdint>
#include <optional>

#include "graph/graph.h"
#include "kernels/kernel_set.h"
#include "ops/operator_list.h"

namespace thimble::ops {

struct UnaryFunction {
  // Nothing if the node is another kind of operator.
  static std::optional<UnaryFunction> of(const graph::Node& node);
  // For an operator that is known to be one.
  static UnaryFunction of(Op op, const graph::Node& node);
  static UnaryFunction power(float exponent) { return {Op::Pow, exponent}; }

  // The reference arithmetic.
  double operator()(double x) const;

  // The one SIMD kernel that computes it, if there is one.
  std::optional<kernels::Unary> simd_form() const;
  // False if apply() can only go through the reference arithmetic.
  bool is_tuned() const;

  // `out` may be `in`.
  void apply(const kernels::KernelSet& simd, const float* in, float* out, std::int64_t count) const;
  // In place. Without `simd`, in the reference arithmetic.
  void apply(const kernels::KernelSet* simd, float* values, std::int64_t count) const;

  Op op;
  double alpha = 0;  // No operator has more than two attributes.
  double beta = 0;
};

}  // namespace thimble::ops
