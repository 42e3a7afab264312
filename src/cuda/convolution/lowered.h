// Dense convolution as a lowering and cuBLAS's matrix products.
#pragma once

#include <span>
#include <vector>

#include "convlib/geometry.h"
#include "cuda/convolution/blas.h"

namespace thimble::cuda {

enum class Lowering {
  mec,     // A batch of products on overlapping views, as in convlib/mec.h.
  im2col,  // A single product.
};

struct LoweredConvolution : convlib::Geometry {
  int strips_down() const { return lowering == Lowering::mec ? 1 : out_height; }
  int strip_rows() const {
    return lowering == Lowering::mec ? (out_height - 1) * stride_y + kernel_height : kernel_height;
  }
  // A double, so that any shape can be asked about.
  double lowered_floats() const {
    return 1.0 * batch * strips_down() * out_width * strip_rows() * kernel_width * channels;
  }
  // MEC's products for one output row are one for each image, or if that makes them wider, one for each column.
  bool runs_across_batch() const { return batch > out_width; }
  std::size_t workspace_bytes() const;

  Lowering lowering = Lowering::mec;
};

// From [filters][channels][taps] to the [taps][channels][filters] that the products read.
std::vector<float> transposed_filters(std::span<const float> weights, std::size_t filters, std::size_t taps);

// From packed NHWC to the same. Neither the output nor the lowered matrix has over 2^31 floats. The workspace is
// aligned to 16 bytes.
void convolve(Blas& blas, const LoweredConvolution& convolution, const float* input, const float* filters,
              float* output, std::byte* workspace);

}  // namespace thimble::cuda
