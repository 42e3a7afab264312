// The cells that YOLO families predict at: a level for each of the strides 8, 16, 32 and so on.
#pragma once

#include <array>
#include <cstdint>

#include "base/arithmetic.h"

namespace thimble::inspect {

inline constexpr int kFinestStride = 8;

inline std::int64_t cells_at(std::array<int, 2> input_size, int stride) {
  return std::int64_t{divide_up(input_size[0], stride)} * divide_up(input_size[1], stride);
}

// True if two or more levels from `finest_stride` up have just this many cells.
inline bool is_cell_count(std::int64_t count, std::array<int, 2> input_size, int finest_stride = kFinestStride) {
  std::int64_t cells = cells_at(input_size, finest_stride);
  for (int stride = 2 * finest_stride; stride <= 128 && cells > 0; stride *= 2) {
    cells += cells_at(input_size, stride);
    if (cells == count) return true;
  }
  return false;
}

}  // namespace thimble::inspect
