// Dense convolution as a lowering and matrix products, for the library and the network alike.
#pragma once

#include <span>
#include <vector>

#include "cuda/device.h"

namespace thimble::cuda {

enum class Lowering {
  mec,     // A batch of products on overlapping views, as in convlib/mec.h. The rows of the kernel are not dilated.
  im2col,  // A single product.
};

struct Convolution {
  Lowering lowering = Lowering::mec;
  int batch = 1;
  int channels = 0;
  int filters = 0;
  int out_height = 0;
  int out_width = 0;
  Slide y;
  Slide x;
  // This many output rows are lowered at a time. With im2col, a batch must be lowered whole.
  int band_rows = 0;

  int depth() const { return y.taps * x.taps * channels; }
  int strip_rows(int rows) const { return lowering == Lowering::mec ? (rows - 1) * y.stride + y.taps : y.taps; }
  // Of a band's lowered matrix. A double, so that any shape can be asked about.
  double lowered_floats() const;
  // MEC's products for one output row are one for each image, or if that makes them wider, one for each column.
  bool runs_across_batch() const { return batch > out_width; }
  std::size_t workspace_bytes() const;
};

// From [filters][channels][taps] to the [taps][channels][filters] that the kernels read.
std::vector<float> transposed_filters(std::span<const float> weights, std::size_t filters, std::size_t taps);

// Writes packed NHWC. Neither that nor the lowered matrix has over 2^31 floats. The workspace is aligned to 16 bytes.
void convolve(Device& device, const Convolution& convolution, std::span<const Image> input, const float* filters,
              float* output, std::byte* workspace);

}  // namespace thimble::cuda
