// NEON multiplies signed bytes by signed bytes, and rows hold unsigned ones. Flipping a byte's top bit takes 128 off
// it, and the sums start from what makes up for that.
#pragma once

#include <arm_neon.h>

#include "kernels/dot/tiles-inl.h"

namespace thimble::kernels {
namespace {  // NOLINT(cert-dcl59-cpp,misc-anonymous-namespace-in-header): each file must have a copy of its own.

constexpr int kVectorBytes = 16;
constexpr int kPanelVectors = kStepBytes / kVectorBytes;
constexpr int kLanes = kPanel / kPanelVectors;
constexpr int kTopBit = 128;

THIMBLE_INLINE int8x16_t signed_bytes(uint8x16_t bytes) {
  return vreinterpretq_s8_u8(veorq_u8(bytes, vdupq_n_u8(kTopBit)));
}

// One word, in every lane. With the intrinsic, GCC loads it and then spreads it in a pipeline that the products need.
THIMBLE_INLINE uint8x16_t spread(const float* word) {
  uint8x16_t bytes;
  asm volatile("ld1r {%0.4s}, %1" : "=w"(bytes) : "Q"(*reinterpret_cast<const std::byte(*)[kWordBytes]>(word)));
  return bytes;
}

THIMBLE_INLINE int32x4_t first_sums(const DotPanels& panels, int vector) {
  return vmulq_n_s32(load<int32x4_t>(weight_sums_of(panels, 0) + vector * kVectorBytes),
                     kTopBit - panels.input_zero_point);
}

}  // namespace
}  // namespace thimble::kernels
