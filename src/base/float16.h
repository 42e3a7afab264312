// The two 16-bit floats, held as their bits: IEEE 754's half precision, and bfloat16, which is float32's upper half.
#pragma once

#include <bit>
#include <cstdint>

namespace thimble {

// Exact.
float float16_to_float(std::uint16_t bits);
inline float bfloat16_to_float(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

// To the nearest, ties to even. What is too large becomes infinite.
std::uint16_t float_to_float16(float value);
std::uint16_t float_to_bfloat16(float value);

}  // namespace thimble
