// What the calling thread's arithmetic does with subnormals, found by trying it.
#pragma once

#include <bit>
#include <cstdint>

namespace thimble::testing {

// By its bits, since a comparison is arithmetic too.
inline bool is_zero_product(float a, float b) {
  const volatile float first = a;
  const volatile float product = first * b;
  return std::bit_cast<std::uint32_t>(float{product}) == 0;
}

inline bool makes_subnormals() { return !is_zero_product(0x1p-100F, 0x1p-40F); }
inline bool reads_subnormals() { return !is_zero_product(0x1p-140F, 0x1p100F); }

}  // namespace thimble::testing
