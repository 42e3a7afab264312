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

// One word, in every lane.
THIMBLE_INLINE int8x16_t spread_signed(const float* word) {
  return signed_bytes(vreinterpretq_u8_f32(vld1q_dup_f32(word)));
}

THIMBLE_INLINE int32x4_t first_sums(const DotPanels& panels, int vector) {
  return vmulq_n_s32(load<int32x4_t>(weight_sums_of(panels, 0) + vector * kVectorBytes),
                     kTopBit - panels.input_zero_point);
}

}  // namespace
}  // namespace thimble::kernels
