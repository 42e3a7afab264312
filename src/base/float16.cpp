#include "base/float16.h"

#include <bit>

namespace thimble {
namespace {

constexpr int kExtraFractionBits = 23 - 10;
constexpr std::uint32_t kExponentOffset = (127 - 15) << 23;  // Between the two formats' biases.
constexpr std::uint32_t kFloatInfinity = 0x7f800000;
constexpr std::uint32_t kHalfInfinity = 0x7c00;
constexpr std::uint32_t kHalfSmallestNormal = 0x0400;

float widen_magnitude(std::uint32_t bits) {
  if (bits < kHalfSmallestNormal) return static_cast<float>(bits) * 0x1p-24F;
  const std::uint32_t shifted = bits << kExtraFractionBits;
  return std::bit_cast<float>(bits >= kHalfInfinity ? shifted | kFloatInfinity : shifted + kExponentOffset);
}

}  // namespace

float float16_to_float(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(widen_magnitude(bits & 0x7fffU)));
}

}  // namespace thimble
