// Highway compiles this file once for each instruction set, each time in a namespace of its own. The -inl.h headers
// have no include guards for that reason, and are included nowhere else.
#include "kernels/targets.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/check.h"
#include "kernels/dot/dot_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/targets.cpp"
#include <hwy/foreach_target.h>  // NOLINT(bugprone-suspicious-include)
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace thimble::kernels::HWY_NAMESPACE {
namespace {

// clang-format off
#include "kernels/vector-inl.h"
#include "kernels/math-inl.h"
#include "kernels/multiply-inl.h"
#include "kernels/winograd-inl.h"
#include "kernels/window-inl.h"
#include "kernels/pointwise-inl.h"
#include "kernels/reorder-inl.h"
#include "kernels/softmax-inl.h"
// clang-format on

constexpr KernelSet make_set(const char* name, const NarrowKernels& narrow, const DotKernel& byte_dot,
                             const DotKernel* half_dot = nullptr) {
  return {.name = name,
          .tile_pixels = kTilePixels,
          .tile_panels = kTilePanels,
          .lanes = kLanes,
          .convolve = convolve,
          .multiply_positions = multiply_positions,
          .winograd2 = {transform_input<4>, transform_output<4, 2>},
          .winograd4 = {transform_input<6>, transform_output<6, 4>},
          .winograd2_strided = {transform_input<5>, transform_output<5, 2>},
          .depthwise = depthwise,
          .window_max = slide<Largest>,
          .window_sum = slide<Sum>,
          .unary = unary,
          .binary = binary,
          .interpolate = interpolate,
          .widen_range = widen_range,
          .softmax_mean = softmax_mean,
          .softmax = softmax,
          .largest = largest,
          .transpose = transpose,
          .pick_channels = pick_channels,
          .widen_rgb = widen_rgb,
          .narrow = &narrow,
          .byte_dot = &byte_dot,
          .half_dot = half_dot};
}

}  // namespace
}  // namespace thimble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace thimble::kernels {
#if HWY_ARCH_ARM_A64
constinit const KernelSet kBaselineSet = HWY_NAMESPACE::make_set("neon", kBaselineNarrow, kNeonBytes);
constinit const KernelSet kNeonDotSet =
    HWY_NAMESPACE::make_set("neon-dot", kBaselineNarrow, kNeonDotBytes, &kNeonFloat16);
#elif HWY_TARGET == HWY_STATIC_TARGET
constinit const KernelSet kBaselineSet = HWY_NAMESPACE::make_set("portable", kBaselineNarrow, kPlainBytes);
#elif HWY_TARGET == HWY_AVX3
constinit const KernelSet kAvx512Set = HWY_NAMESPACE::make_set("avx512", kAvx512Narrow, kAvx512Bytes);
constinit const KernelSet kAvx512VnniSet = HWY_NAMESPACE::make_set("avx512-vnni", kAvx512Narrow, kAvx512VnniBytes);
constinit const KernelSet kAvx512Bf16Set =
    HWY_NAMESPACE::make_set("avx512-bf16", kAvx512Narrow, kAvx512VnniBytes, &kAvx512Bfloat16);
#elif HWY_TARGET == HWY_AVX2
constinit const KernelSet kAvx2Set = HWY_NAMESPACE::make_set("avx2", kAvx2Narrow, kAvx2Bytes);
constinit const KernelSet kAvxVnniSet = HWY_NAMESPACE::make_set("avx-vnni", kAvx2Narrow, kAvxVnniBytes);
#elif HWY_TARGET == HWY_SSE4
constinit const KernelSet kSse4Set = HWY_NAMESPACE::make_set("sse4", kSse4Narrow, kSse4Bytes);
#endif
}  // namespace thimble::kernels
