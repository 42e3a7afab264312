#include "cuda/convolution/lowered.h"

#include "base/arithmetic.h"

namespace thimble::cuda {
namespace {

std::size_t lowered_bytes(const LoweredConvolution& c) {
  return round_up<std::size_t>(static_cast<std::size_t>(c.lowered_floats()) * sizeof(float), sizeof(void*));
}

int mec_products(const LoweredConvolution& c) { return c.out_height * (c.runs_across_batch() ? c.out_width : c.batch); }

// All products share the filters, but cuBLAS documents its strides between products as never being zero. So they
// are given as arrays of pointers, which also lets one call cover a batch of images without reordering its output.
void multiply_views(Blas& blas, const LoweredConvolution& c, const float* filters, std::byte* workspace,
                    float* output) {
  const int count = mec_products(c);
  auto* pointers = reinterpret_cast<float**>(workspace + lowered_bytes(c));
  const ProductTable table{const_cast<const float**>(pointers), const_cast<const float**>(pointers + count),
                           pointers + 2 * static_cast<std::ptrdiff_t>(count)};

  struct Steps {
    int lowered;
    int output;
  };
  const int run_floats = c.kernel_width * c.channels;
  const Steps by_column{c.strip_rows() * run_floats, c.filters};
  const Steps by_image{c.out_width * by_column.lowered, c.out_height * c.out_width * c.filters};
  const Steps inside = c.runs_across_batch() ? by_image : by_column;
  const Steps between = c.runs_across_batch() ? by_column : by_image;
  blas.launch(ListProducts{table, c.out_height, filters, reinterpret_cast<const float*>(workspace),
                           std::ptrdiff_t{c.stride_y} * run_floats, between.lowered, output,
                           std::ptrdiff_t{c.out_width} * c.filters, between.output},
              count);
  const int columns = c.runs_across_batch() ? c.batch : c.out_width;
  blas.multiply_each({c.filters, columns, c.depth, c.filters, inside.lowered, inside.output}, table, count);
}

}  // namespace

std::size_t LoweredConvolution::workspace_bytes() const {
  const std::size_t pointers = lowering == Lowering::mec ? std::size_t{3} * mec_products(*this) : 0;
  return lowered_bytes(*this) + pointers * sizeof(float*);
}

std::vector<float> transposed_filters(std::span<const float> weights, std::size_t filters, std::size_t taps) {
  std::vector<float> transposed(weights.size());
  const std::size_t channels = weights.size() / filters / taps;
  const float* next = weights.data();
  for (std::size_t filter = 0; filter < filters; ++filter) {
    for (std::size_t channel = 0; channel < channels; ++channel) {
      for (std::size_t tap = 0; tap < taps; ++tap) transposed[(tap * channels + channel) * filters + filter] = *next++;
    }
  }
  return transposed;
}

void convolve(Blas& blas, const LoweredConvolution& c, const float* input, const float* filters, float* output,
              std::byte* workspace) {
  auto* lowered = reinterpret_cast<float*>(workspace);
  const Slide y{c.kernel_height, c.stride_y, 1, c.pad_top};
  const Slide x{c.kernel_width, c.stride_x, 1, c.pad_left};
  blas.launch(Lower{input, c.height, c.width, lowered, y, x, c.strips_down(), c.out_width, c.strip_rows(),
                    c.kernel_width, c.channels},
              static_cast<int>(c.lowered_floats()));
  if (c.lowering == Lowering::mec) return multiply_views(blas, c, filters, workspace, output);
  blas.multiply({c.filters, c.pixels, c.depth, c.filters, c.depth, c.filters}, filters, lowered, output);
}

}  // namespace thimble::cuda
