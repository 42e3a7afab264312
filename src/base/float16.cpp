#include "base/float16.h"

#include <algorithm>
#include <bit>
#include <cmath>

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

// A carry out of the fraction goes into the exponent, which is right.
std::uint32_t round_off(std::uint32_t bits, int dropped) {
  return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

std::uint32_t narrow_magnitude(float magnitude) {
  if (std::isnan(magnitude)) return kHalfInfinity | kHalfSmallestNormal / 2;
  if (magnitude < 0x1p-14F) return static_cast<std::uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  return std::min(round_off(std::bit_cast<std::uint32_t>(magnitude) - kExponentOffset, kExtraFractionBits),
                  kHalfInfinity);
}

}  // namespace

std::uint16_t float_to_float16(float value) {
  return static_cast<std::uint16_t>((std::signbit(value) ? 0x8000U : 0) | narrow_magnitude(std::abs(value)));
}

std::uint16_t float_to_bfloat16(float value) {
  constexpr std::uint16_t kNan = 0x7fc0;
  return std::isnan(value) ? kNan : static_cast<std::uint16_t>(round_off(std::bit_cast<std::uint32_t>(value), 16));
}

float float16_to_float(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(widen_magnitude(bits & 0x7fffU)));
}

}  // namespace thimble
