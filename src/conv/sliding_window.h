// Drives the kernels that treat channels separately: depthwise convolution and pooling.
//
// They compute in float32 whatever the rows' type. A window has few taps, so there is no dot product to gain from
// narrow arithmetic. Narrow input is widened, a few channels at a time,
// into a ring of rows in the workspace, so each value is widened once for all the windows that it is under.
// The same ring serves a channel multiplier: there each input channel is repeated, once for each of its outputs.
#pragma once

#include "conv/algorithm.h"

namespace thimble::conv {

// Of the problem's filters, only the window's height and width matter. Its input must not repeat columns, and may be
// narrow only if can_widen_rows(). With more output channels than input channels, it is strided floats.
class SlidingWindow {
 public:
  using Kernel = void (*)(const kernels::WindowRow&);

  SlidingWindow(const Problem& problem, const kernels::KernelSet& kernels, Kernel kernel);

  // Whether the rows under a window are few enough for a ring.
  static bool can_widen_rows(const Problem& problem);

  std::size_t workspace_bytes() const;
  Cost cost() const;

  // Pooling has no weights or bias.
  void run(Rows rows, const Operands& operands, const Workers& workers) const;

 private:
  struct Workspace {
    const float** inputs;
    float* ring;     // [row][pixel][channel of the part], if there is a ring.
    int* ring_rows;  // Which row of the input each is.
    float* staging;  // One row, if the output is narrow.
  };

  Workspace carve(Carver& carver) const;
  const float* widened_row(RowTable table, Cursor at, Rows channels, const Workspace& workspace) const;
  void run_row(Cursor at, Rows channels, const Operands& operands, const Workspace& workspace) const;

  const Problem& problem_;
  const kernels::KernelSet& kernels_;
  Kernel kernel_;
  int ring_rows_ = 0;         // 0 if the input is read where it is.
  int staged_channels_ = 0;   // The most in a part. 0 if the output is written where it belongs, too.
  std::vector<int> sources_;  // With a channel multiplier, each output channel's input channel.
};

// The taps [begin, end) of a window that fall inside [0, extent), for output position `output`.
Rows taps_inside(Axis axis, int taps, int output, int extent);

}  // namespace thimble::conv
