// Runs a stage's epilogue over a patch of output that is still in cache, and stores it in the output's type.
//
// Each step is a pass of one kernel, in place. So any chain of elementwise operators fuses with any stage, and no
// kernel is compiled for more than one of them. Where the output is narrow, the usual end of a chain is a single pass
// instead, as cpu/stages/narrow_end.h describes.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "conv/algorithm.h"
#include "cpu/stages/narrow_end.h"
#include "program/epilogue.h"

namespace thimble::cpu {

class Epilogue {
 public:
  // `steps`, `output` and the arrays of `scaling` must outlive this. With a scaling, patches are a dot kernel's sums.
  Epilogue(std::span<const program::Elementwise> steps, const conv::View& output, const kernels::KernelSet& kernels,
           std::optional<kernels::Scaling> scaling = std::nullopt);

  // Adds its time to a method's.
  void add_cost(conv::Cost& cost) const;

  void apply(conv::RowTable table, const conv::Patch& patch) const;

  // Where a patch's values are until they are finished.
  kernels::Target values_of(conv::RowTable table, const conv::Patch& patch) const;

 private:
  std::span<const program::Elementwise> passes_;  // The steps that are not part of `end_`.
  const conv::View& output_;
  const kernels::KernelSet& kernels_;
  std::optional<kernels::Scaling> scaling_;  // Unless `end_` does it.
  std::unique_ptr<const NarrowEnd> end_;     // Null if the output is floats.
  std::vector<std::vector<float>> tables_;   // For each pass that looks one up, in their order.
};

}  // namespace thimble::cpu
