// A head's 1 x 1 convolution, applied to a list of cells that need not be neighbours, in any arithmetic.
#pragma once

#include <span>
#include <vector>

#include "conv/multiplier.h"
#include "conv/workers.h"
#include "program/stage.h"

namespace thimble::cpu {

class HeadProjection {
 public:
  // What a thread needs. The projections of one head share it.
  struct Workspace {
    const float** inputs;
    float* floats;  // For sums, or for widened weights.
    const void* widened_source = nullptr;
  };

  // All of the branch's channels, or if `picked` is not empty, just those. They are at most a panel. `branch` must
  // outlive this.
  HeadProjection(const program::HeadBranch& branch, std::vector<int> picked, const kernels::KernelSet& kernels);

  int channels() const { return filters_.outputs; }
  double cell_ns() const { return multiplier_.pixel_ns(channels()); }
  std::size_t input_pointers() const;
  std::size_t workspace_floats() const;

  // The picked channels need a block of their own, made from the branch's.
  std::size_t picked_bytes() const { return picked_.empty() ? 0 : multiplier_.block_bytes(); }
  void pick_weights(const std::byte* all, std::byte* picked) const;

  // Writes [cell][channel] to `logits`, for at most kMostHeadCells.
  void project(conv::RowTable table, std::span<const conv::Cursor> cells, const std::byte* weights, float* logits,
               Workspace& workspace) const;

 private:
  int slice_channels() const;

  const program::HeadBranch& branch_;
  const kernels::KernelSet& kernels_;
  const std::vector<int> picked_;
  const conv::Filters filters_;
  const conv::Multiplier multiplier_;
  std::vector<int> run_lengths_;
  std::vector<float> picked_numbers_;  // A panel of bias, and one of scales.
  kernels::Scaling scaling_;
};

}  // namespace thimble::cpu
