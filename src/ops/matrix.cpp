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
    width == kPanel ? std::memcpy(panel, from, kPanel * sizeof(float))
                    : std::memcpy(panel, from, width * sizeof(float));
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
  // One tile that repeats down the rows, and one for those that are left over.
  const int tile_rows = simd->tile_pixels;
  const auto run_length = static_cast<int>(depth);
  const std::ptrdiff_t advance = tile_rows * left.stride;
  std::array<std::array<const float*, kernels::kMaxTilePixels>, 2> inputs;
  std::array<std::array<float*, kernels::kMaxTilePixels>, 2> outputs;
  std::array<kernels::Tile, 2> tiles;
  int count = 0;
  for (std::int64_t top = 0; top < rows; ++count) {
    const auto pixels = static_cast<int>(std::min<std::int64_t>(tile_rows, rows - top));
    for (int i = 0; i < tile_rows; ++i) {
      inputs[count][i] = left.data + (top + std::min(i, pixels - 1)) * left.stride;
      outputs[count][i] = out.data + (top + std::min(i, pixels - 1)) * out.stride;
    }
    const auto repeats = static_cast<int>((rows - top) / pixels);
    tiles[count] = {inputs[count].data(),  &run_length, 1,        pixels,
                    outputs[count].data(), repeats,     &advance, tile_rows * out.stride};
    top += std::int64_t{repeats} * pixels;
  }
  for (std::int64_t first = 0; first < columns; first += columns_per_pass(*simd)) {
    const auto channels = static_cast<int>(std::min(columns_per_pass(*simd), columns - first));
    simd->convolve(tiles.data(), count,
                   {packed + first * depth, depth * kPanel, nullptr, channels, static_cast<int>(first)});
  }
}

}  // namespace thimble::ops
