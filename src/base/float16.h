// IEEE 754 half precision, held as its bits. thimble stores it but never computes in it.
#pragma once

#include <cstdint>

namespace thimble {

// Exact.
float float16_to_float(std::uint16_t bits);

}  // namespace thimble
