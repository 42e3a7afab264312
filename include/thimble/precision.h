#pragma once

#include <cstdint>

namespace thimble {

/// The arithmetic of a model's float layers. It changes answers a little, so a budget never chooses it.
enum class Precision : std::uint8_t {
  full,  ///< float32.
  /// The device's best 16-bit form: bfloat16 on x86 with AVX-512 BF16, float16 arithmetic on ARMv8.2, and elsewhere
  /// float16 weights with float32 arithmetic.
  half,
};

}  // namespace thimble
