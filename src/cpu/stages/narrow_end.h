// The end of an epilogue whose output is narrow. As many of its last steps as fit this chain are done in registers, on
// the way to the output:
//
//   activation -> times a constant for each channel -> plus a residual -> rounding -> a table
//
// Any of them may be absent. That is all of nearly every layer's epilogue, whether `thimble quantize` or another tool
// made the file, and then the chain starts from the sums themselves.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "conv/algorithm.h"
#include "kernels/narrow.h"
#include "program/epilogue.h"

namespace thimble::cpu {

// `scaling`, from that channel on.
kernels::Scaling from_channel(kernels::Scaling scaling, int channel);

class NarrowEnd {
 public:
  // Takes its steps off the end of `steps`, and if that leaves none, `scaling` too. The steps must outlive this.
  NarrowEnd(std::span<const program::Elementwise>& steps, std::optional<kernels::Scaling>& scaling,
            const conv::View& output, const kernels::KernelSet& kernels);

  // For each value, in the terms of conv::vector_ns().
  double operations() const;

  void store(conv::RowTable table, const conv::Patch& patch, kernels::Source values) const;

 private:
  bool take_rounding(const program::Elementwise& step);
  bool take_residual(const program::Elementwise& step);
  bool take_factors(const program::Elementwise& step);
  bool take_activation(const program::Elementwise& step);
  void store_triples(const float* values, int pixels, kernels::NarrowTarget out) const;

  const conv::Segment& target_;
  const kernels::KernelSet& kernels_;
  conv::Element rounding_;  // The target's, unless a table comes after the rounding.
  kernels::Finish finish_;
  bool only_rounds_ = true;
  const conv::Segment* residual_ = nullptr;
  std::vector<float> factors_;
  std::vector<std::uint8_t> table_;
};

}  // namespace thimble::cpu
