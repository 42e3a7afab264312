#include "ops/matrix.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace thimble::ops {
namespace {

using kernels::kPanel;

void pack_panel(const kernels::KernelSet& simd, const MatrixProduct& product, std::int64_t first, float* panel) {
  const auto width = static_cast<int>(std::min<std::int64_t>(kPanel, product.columns - first));
  const float* right = product.right + first * product.right_column_stride;
  // Unused lanes could otherwise hold denormals, which are slow to multiply.
  if (width < kPanel) std::memset(panel, 0, product.depth * kPanel * sizeof(float));
  if (product.right_column_stride != 1) {
    simd.transpose({width, static_cast<int>(product.depth)}, {right, product.right_column_stride}, {panel, kPanel});
    return;
  }
  for (std::int64_t k = 0; k < product.depth; ++k, right += product.right_depth_stride, panel += kPanel) {
    width == kPanel ? std::memcpy(panel, right, kPanel * sizeof(float))
                    : std::memcpy(panel, right, width * sizeof(float));
  }
}

void multiply_by_panels(const kernels::KernelSet& simd, const MatrixProduct& product, const kernels::Panels& panels) {
  std::array<const float*, kernels::kMaxTilePixels> inputs{};
  std::array<float*, kernels::kMaxTilePixels> outputs{};
  const auto depth = static_cast<int>(product.depth);
  for (std::int64_t top = 0; top < product.rows; top += simd.tile_pixels) {
    const auto rows = static_cast<int>(std::min<std::int64_t>(simd.tile_pixels, product.rows - top));
    for (int i = 0; i < simd.tile_pixels; ++i) {
      const std::int64_t row = top + std::min(i, rows - 1);
      inputs[i] = product.left + row * depth;
      outputs[i] = product.out + row * product.out_stride;
    }
    const kernels::Tile tile{inputs.data(), &depth, 1, rows, outputs.data()};
    simd.convolve(&tile, 1, panels);
  }
}

}  // namespace

void multiply(const kernels::KernelSet& simd, const MatrixProduct& product, float* packed) {
  const std::int64_t panel_floats = product.depth * kPanel;
  for (std::int64_t first = 0; first < product.columns; first += columns_per_pass(simd)) {
    const auto columns = static_cast<int>(std::min(columns_per_pass(simd), product.columns - first));
    for (int done = 0; done < columns; done += kPanel) {
      pack_panel(simd, product, first + done, packed + done / kPanel * panel_floats);
    }
    multiply_by_panels(simd, product, {packed, panel_floats, nullptr, columns, static_cast<int>(first)});
  }
}

}  // namespace thimble::ops
