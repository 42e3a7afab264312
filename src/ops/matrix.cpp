#include "ops/matrix.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/arithmetic.h"

namespace thimble::ops {
namespace {

using kernels::kPanel;

void pack_panel(const RightMatrix& matrix, std::int64_t first, float* panel) {
  const auto width = static_cast<int>(std::min<std::int64_t>(kPanel, matrix.columns - first));
  const float* from = matrix.data + first * matrix.column_stride;
  // Unused lanes could otherwise hold denormals, which are slow to multiply.
  if (width < kPanel) std::memset(panel, 0, matrix.depth * kPanel * sizeof(float));
  if (matrix.column_stride != 1) {
    matrix.simd->transpose({width, static_cast<int>(matrix.depth)}, {from, matrix.column_stride}, {panel, kPanel});
    return;
  }
  for (std::int64_t k = 0; k < matrix.depth; ++k, from += matrix.depth_stride, panel += kPanel) {
    width == kPanel ? std::memcpy(panel, from, kPanel * sizeof(float)) : std::memcpy(panel, from, width * sizeof(float));
  }
}

void multiply_by_panels(const kernels::KernelSet& simd, const kernels::Panels& panels, std::int64_t rows,
                        kernels::Source left, kernels::Target out) {
  std::array<const float*, kernels::kMaxTilePixels> inputs{};
  std::array<float*, kernels::kMaxTilePixels> outputs{};
  const auto depth = static_cast<int>(panels.stride / kPanel);
  for (std::int64_t top = 0; top < rows; top += simd.tile_pixels) {
    const auto count = static_cast<int>(std::min<std::int64_t>(simd.tile_pixels, rows - top));
    for (int i = 0; i < simd.tile_pixels; ++i) {
      const std::int64_t row = top + std::min(i, count - 1);
      inputs[i] = left.data + row * left.stride;
      outputs[i] = out.data + row * out.stride;
    }
    const kernels::Tile tile{inputs.data(), &depth, 1, count, outputs.data()};
    simd.convolve(&tile, 1, panels);
  }
}

void multiply_row_plainly(const RightMatrix& matrix, const float* left, float* out) {
  for (std::int64_t column = 0; column < matrix.columns; ++column) {
    double sum = 0;
    for (std::int64_t k = 0; k < matrix.depth; ++k)
      sum += double{left[k]} * matrix.data[k * matrix.depth_stride + column * matrix.column_stride];
    out[column] = static_cast<float>(sum);
  }
}

}  // namespace

std::int64_t RightMatrix::packed_floats(std::int64_t depth, std::int64_t columns) {
  return depth * round_up<std::int64_t>(columns, kPanel);
}

void RightMatrix::pack() const {
  if (simd == nullptr || depth == 0) return;
  for (std::int64_t first = 0; first < columns; first += kPanel) pack_panel(*this, first, packed + first * depth);
}

void RightMatrix::multiply(std::int64_t rows, kernels::Source left, kernels::Target out) const {
  if (simd == nullptr || depth == 0) {
    for (std::int64_t row = 0; row < rows; ++row)
      multiply_row_plainly(*this, left.data + row * left.stride, out.data + row * out.stride);
    return;
  }
  for (std::int64_t first = 0; first < columns; first += columns_per_pass(*simd)) {
    const auto count = static_cast<int>(std::min(columns_per_pass(*simd), columns - first));
    multiply_by_panels(*simd, {packed + first * depth, depth * kPanel, nullptr, count, static_cast<int>(first)}, rows,
                       left, out);
  }
}

}  // namespace thimble::ops
