#pragma once

#include <cstdint>

namespace thimble {

/// A tensor's element type. The numbers are ONNX's, and are stored in `.thimble` files.
enum class DataType : std::uint8_t {
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
};

}  // namespace thimble
