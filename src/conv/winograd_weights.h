// Winograd's F(4x4, 3x3) weights, made from narrow ones as they are needed. A stored copy would be sixteen times the
// size of 8-bit weights. Making a panel costs about as much as three tiles' products with it, so a task takes many
// tiles.
#pragma once

#include "conv/narrow_weights.h"
#include "conv/workers.h"

namespace thimble::conv {

class WinogradWeights {
 public:
  // A thread's. It holds all of a small layer's panels, and otherwise those of one call of the matrix kernel.
  struct Workspace {
    float* widened;
    float* panels;
    int* held;  // Which panel is in each place.
  };

  WinogradWeights(const Filters& filters, Encoding encoding, bool holds_all, const kernels::KernelSet& kernels);

  // With memory, the workspace holds nothing yet.
  Workspace carve(Carver& carver) const;

  // For the cost model: making every panel once.
  double making_ns() const;

  // Those of `channels` outputs from `first` on, which starts a panel. They are no more than the matrix kernel takes.
  const float* panels_for(const void* narrow, int first, int channels, const Workspace& workspace) const;

 private:
  std::size_t panel_floats() const;

  const NarrowPanels narrow_;
  const kernels::KernelSet& kernels_;
  const bool holds_all_;
  const int places_;
};

}  // namespace thimble::conv
