// Products of float32 matrices that an operator gets as plain tensors, so that neither was packed ahead.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/kernel_set.h"

namespace thimble::ops {

// Columns are multiplied this many at a time.
inline std::int64_t columns_per_pass(const kernels::KernelSet& simd) { return simd.tile_panels * kernels::kPanel; }

// The right side of products: out[row][column] = sum over k of left[row][k] * this[k][column].
// It is packed once, and then multiplies any number of rows.
struct RightMatrix {
  const float* data = nullptr;
  std::int64_t depth = 0;
  std::int64_t columns = 0;
  std::int64_t depth_stride = 0;  // In floats. One of the two is 1.
  std::int64_t column_stride = 0;
  const kernels::KernelSet* simd = nullptr;  // Null asks for the reference arithmetic, which packs nothing.
  float* packed = nullptr;                   // Room for packed_floats().

  static std::int64_t packed_floats(std::int64_t depth, std::int64_t columns);

  void pack() const;
  // After pack(). A row's result does not depend on the others.
  void multiply(std::int64_t rows, kernels::Source left, kernels::Target out) const;
};

}  // namespace thimble::ops
