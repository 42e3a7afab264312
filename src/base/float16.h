// IEEE 754 half precision, held as its bits. thimble stores it but never computes in it.
#pragma once

#include <cstdint>

namespace thimble {

// Exact.
float float16_to_float(std::uint16_t bits);

// Rounds to nearest, ties to even. Values too large for half precision become infinite.
std::uint16_t float_to_float16(float value);

}  // namespace thimble
