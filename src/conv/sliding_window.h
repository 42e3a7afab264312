// Drives the kernels that treat channels separately: depthwise convolution and pooling.
#pragma once

#include "conv/algorithm.h"

namespace thimble::conv {

// Of the problem's filters, only the window's height and width matter. Its input must not repeat columns.
class SlidingWindow {
 public:
  using Kernel = void (*)(const kernels::WindowRow&);

  SlidingWindow(const Problem& problem, const kernels::KernelSet& kernels, Kernel kernel);

  std::size_t workspace_bytes() const;
  Cost cost() const;
  // Pooling has no weights or bias.
  void run(Rows rows, const Operands& operands, const Workers& workers) const;

 private:
  void run_row(Cursor at, int first_channel, int end_channel, const Operands& operands, const float** inputs) const;

  const Problem& problem_;
  const kernels::KernelSet& kernels_;
  Kernel kernel_;
};

// The taps [begin, end) of a window that fall inside [0, extent), for output position `output`.
Rows taps_inside(Axis axis, int taps, int output, int extent);

}  // namespace thimble::conv
