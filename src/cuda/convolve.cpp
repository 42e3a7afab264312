#include "cuda/convolve.h"

#include "base/arithmetic.h"

namespace thimble::cuda {
namespace {

std::size_t lowered_bytes(const Convolution& c) {
  return round_up<std::size_t>(static_cast<std::size_t>(c.lowered_floats()) * sizeof(float), sizeof(void*));
}

int mec_products(const Convolution& c, int rows) { return rows * (c.runs_across_batch() ? c.out_width : c.batch); }

void lower(Device& device, const Convolution& c, std::span<const Image> input, int first_row, int rows,
           float* lowered) {
  const int strips_down = c.lowering == Lowering::mec ? 1 : rows;
  const int pixels = c.batch * strips_down * c.out_width * c.strip_rows(rows) * c.x.taps;
  for (const Image& part : input) {
    device.launch(Lower{part, lowered, c.channels, c.y, c.x, first_row, strips_down, c.out_width, c.strip_rows(rows),
                        c.x.taps, part.channels},
                  pixels * part.channels);
  }
}

// All products share the filters, but cuBLAS documents its strides between products as never being zero. So they
// are given as arrays of pointers, which also lets one call cover a batch of images without reordering its output.
void multiply_views(Device& device, const Convolution& c, int rows, const float* filters, std::byte* workspace,
                    float* output) {
  const int count = mec_products(c, rows);
  auto* pointers = reinterpret_cast<float**>(workspace + lowered_bytes(c));
  const ProductTable table{const_cast<const float**>(pointers), const_cast<const float**>(pointers + count),
                           pointers + 2 * static_cast<std::ptrdiff_t>(count)};

  struct Steps {
    int lowered;
    int output;
  };
  const int run_floats = c.x.taps * c.channels;
  const Steps by_column{c.strip_rows(rows) * run_floats, c.filters};
  const Steps by_image{c.out_width * by_column.lowered, c.out_height * c.out_width * c.filters};
  const Steps inside = c.runs_across_batch() ? by_image : by_column;
  const Steps between = c.runs_across_batch() ? by_column : by_image;
  device.launch(ListProducts{table, rows, filters, reinterpret_cast<const float*>(workspace),
                             std::ptrdiff_t{c.y.stride} * run_floats, between.lowered, output,
                             std::ptrdiff_t{c.out_width} * c.filters, between.output},
                count);
  const int columns = c.runs_across_batch() ? c.batch : c.out_width;
  device.multiply_each({c.filters, columns, c.depth(), c.filters, inside.lowered, inside.output}, table, count);
}

}  // namespace

double Convolution::lowered_floats() const {
  const double strips = 1.0 * batch * out_width * (lowering == Lowering::mec ? 1 : band_rows);
  return strips * strip_rows(band_rows) * x.taps * channels;
}

std::size_t Convolution::workspace_bytes() const {
  const std::size_t pointers = lowering == Lowering::mec ? std::size_t{3} * mec_products(*this, band_rows) : 0;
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

void convolve(Device& device, const Convolution& c, std::span<const Image> input, const float* filters, float* output,
              std::byte* workspace) {
  THIMBLE_CHECK(c.lowering == Lowering::mec ? c.y.dilation == 1 : c.batch == 1 || c.band_rows == c.out_height);
  auto* lowered = reinterpret_cast<float*>(workspace);
  for (int first_row = 0; first_row < c.out_height; first_row += c.band_rows) {
    const int rows = least(c.band_rows, c.out_height - first_row);
    float* band = output + std::ptrdiff_t{first_row} * c.out_width * c.filters;
    lower(device, c, input, first_row, rows, lowered);
    if (c.lowering == Lowering::mec) {
      multiply_views(device, c, rows, filters, workspace, band);
    } else {
      device.multiply({c.filters, c.batch * rows * c.out_width, c.depth(), c.filters, c.depth(), c.filters}, filters,
                      lowered, band);
    }
  }
}

}  // namespace thimble::cuda
