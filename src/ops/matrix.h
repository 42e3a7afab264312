// Products of float32 matrices that change with every run, so that neither can be packed ahead.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/kernel_set.h"

namespace thimble::ops {

// out[row][column] = sum over k of left[row][k] * right[k][column]. Strides are in floats.
struct MatrixProduct {
  std::int64_t rows = 0;
  std::int64_t depth = 0;
  std::int64_t columns = 0;
  const float* left = nullptr;  // Contiguous.
  const float* right = nullptr;
  std::int64_t right_depth_stride = 0;  // One of these two is 1.
  std::int64_t right_column_stride = 0;
  float* out = nullptr;
  std::int64_t out_stride = 0;
};

// Columns are packed and multiplied this many at a time.
inline std::int64_t columns_per_pass(const kernels::KernelSet& simd) { return simd.tile_panels * kernels::kPanel; }

// `depth` is at least 1, and `packed` has room for depth * columns_per_pass() floats.
void multiply(const kernels::KernelSet& simd, const MatrixProduct& product, float* packed);

}  // namespace thimble::ops
