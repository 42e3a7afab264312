#include "base/float16.h"

#include <bit>

namespace thimble {
namespace {

constexpr int kExtraFractionBits = 23 - 10;
constexpr std::uint32_t kExponentOffset = (127 - 15) << 23;  // Between the two formats' biases.
constexpr std::uint32_t kFloatInfinity = 0x7f800000;
constexpr std::uint32_t kHalfInfinity = 0x7c00;
constexpr std::uint32_t kHalfNan = 0x7e00;
constexpr std::uint32_t kHalfSmallestNormal = 0x0400;

float widen_magnitude(std::uint32_t bits) {
  if (bits < kHalfSmallestNormal) return static_cast<float>(bits) * 0x1p-24F;
  const std::uint32_t shifted = bits << kExtraFractionBits;
  return std::bit_cast<float>(bits >= kHalfInfinity ? shifted | kFloatInfinity : shifted + kExponentOffset);
}

std::uint32_t narrow_magnitude(std::uint32_t bits) {
  const auto value = std::bit_cast<float>(bits);
  if (bits > kFloatInfinity) return kHalfNan;
  if (value >= 65520.0F) return kHalfInfinity;
  // Floats just above one half are 2^-24 apart, like subnormal halves, so the addition does the rounding.
  if (value < 0x1p-14F) return std::bit_cast<std::uint32_t>(value + 0.5F) - std::bit_cast<std::uint32_t>(0.5F);
  const std::uint32_t is_odd = (bits >> kExtraFractionBits) & 1;
  const std::uint32_t just_under_half = (1 << (kExtraFractionBits - 1)) - 1;
  return (bits - kExponentOffset + just_under_half + is_odd) >> kExtraFractionBits;
}

}  // namespace

float float16_to_float(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(widen_magnitude(bits & 0x7fffU)));
}

std::uint16_t float_to_float16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return static_cast<std::uint16_t>(((bits >> 16) & 0x8000U) | narrow_magnitude(bits & 0x7fffffffU));
}

}  // namespace thimble
