// The elementwise operators that follow a stage, applied to each patch of its output while that is in cache.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "conv/algorithm.h"
#include "kernels/kernel_set.h"
#include "ops/unary_function.h"

namespace thimble::ops {

// A function of one value, or of that value and a second one from `constants` or `operand`.
struct Elementwise {
  kernels::Unary unary;
  std::vector<float> table;              // For Function::look_up.
  std::optional<UnaryFunction> general;  // In place of `unary`, for a function without a kernel of its own.

  std::optional<kernels::Binary> binary;
  bool reversed = false;         // The second value is the left operand.
  std::vector<float> constants;  // One, or one for each channel.
  // Has the output's extents, with strides of 0 where it is broadcast, and the output's channels or one.
  // Its segments are not upsampled along x.
  conv::View operand;

  // With `constants` only. `first_channel` is the channel that `values` starts at.
  void apply(const kernels::KernelSet& kernels, kernels::Block block, kernels::Target values, int first_channel) const;
  // In the terms of conv::vector_ns().
  double operations() const;
};

class Epilogue {
 public:
  bool empty() const { return steps_.empty(); }
  std::span<const Elementwise> steps() const { return steps_; }
  void append(Elementwise step) { steps_.push_back(std::move(step)); }
  void apply(const kernels::KernelSet& kernels, conv::RowTable table, const conv::Segment& output,
             const conv::Patch& patch) const;

 private:
  std::vector<Elementwise> steps_;
};

}  // namespace thimble::ops
