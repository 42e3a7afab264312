// Runs a stage's epilogue: a pass of one kernel for each step, over a patch of output that is still in cache. So any
// chain of elementwise operators fuses with any stage, and no kernel is compiled for more than one of them.
#pragma once

#include <span>
#include <vector>

#include "conv/algorithm.h"
#include "program/epilogue.h"

namespace thimble::cpu {

class Epilogue {
 public:
  // `steps` and `output` must outlive this.
  Epilogue(std::span<const program::Elementwise> steps, const conv::View& output, const kernels::KernelSet& kernels);

  // Adds its time to a method's.
  void add_cost(conv::Cost& cost) const;

  void apply(conv::RowTable table, const conv::Patch& patch) const;

 private:
  const std::span<const program::Elementwise> steps_;
  const conv::View& output_;
  const kernels::KernelSet& kernels_;
  std::vector<std::vector<float>> tables_;  // For each step that looks one up, in their order.
};

}  // namespace thimble::cpu
