// Highway compiles this file once for each instruction set, each time in a namespace of its own. The -inl.h headers
// have no include guards for that reason, and are included nowhere else.
#include "kernels/targets.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/check.h"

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
// clang-format on

constexpr KernelSet make_set(const char* name) {
  return {.name = name,
          .tile_pixels = kTilePixels,
          .tile_panels = kTilePanels,
          .lanes = kLanes,
          .convolve = convolve,
          .multiply_positions = multiply_positions,
          .winograd2 = {transform_input<2>, transform_output<2>},
          .winograd4 = {transform_input<4>, transform_output<4>},
          .depthwise = depthwise,
          .window_max = slide<Largest>,
          .window_sum = slide<Sum>,
          .unary = unary,
          .binary = binary,
          .interpolate = interpolate,
          .widen_range = widen_range,
          .softmax_mean = softmax_mean,
          .largest = largest,
          .transpose = transpose,
          .widen_rgb = widen_rgb};
}

}  // namespace
}  // namespace thimble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace thimble::kernels {
#if HWY_TARGET == HWY_STATIC_TARGET
constinit const KernelSet kBaselineSet = HWY_NAMESPACE::make_set(HWY_ARCH_ARM_A64 ? "neon" : "portable");
#elif HWY_TARGET == HWY_AVX3
constinit const KernelSet kAvx512Set = HWY_NAMESPACE::make_set("avx512");
#elif HWY_TARGET == HWY_AVX2
constinit const KernelSet kAvx2Set = HWY_NAMESPACE::make_set("avx2");
#elif HWY_TARGET == HWY_SSE4
constinit const KernelSet kSse4Set = HWY_NAMESPACE::make_set("sse4");
#endif
}  // namespace thimble::kernels
