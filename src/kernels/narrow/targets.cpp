// The kernels of kernels/narrow.h but for the dot kernels, once for each instruction set, as in kernels/targets.cpp.
// They are a file apart so that a float32 network maps none of them.
#include "kernels/targets.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/check.h"
#include "base/float16.h"
#include "kernels/narrow.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/narrow/targets.cpp"
#include <hwy/foreach_target.h>  // NOLINT(bugprone-suspicious-include)
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace thimble::kernels::HWY_NAMESPACE {
namespace {

// clang-format off
#include "kernels/vector-inl.h"
#include "kernels/math-inl.h"
#include "kernels/narrow/storage-inl.h"
#include "kernels/narrow/finish-inl.h"
#include "kernels/narrow/widen-inl.h"
// clang-format on

constexpr NarrowKernels kKernels{.finish = finish,
                                 .narrow = narrow,
                                 .widen = widen,
                                 .scale_sums = scale_sums,
                                 .subtract_zero_points = subtract_zero_points,
                                 .widen_panel = widen_panel,
                                 .transform_panel = transform_panel,
                                 .pad_triples = pad_triples,
                                 .pad_rgb = pad_rgb};

}  // namespace
}  // namespace thimble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace thimble::kernels {

#if HWY_TARGET == HWY_STATIC_TARGET
constinit const NarrowKernels kBaselineNarrow = HWY_NAMESPACE::kKernels;
#elif HWY_TARGET == HWY_AVX3
constinit const NarrowKernels kAvx512Narrow = HWY_NAMESPACE::kKernels;
#elif HWY_TARGET == HWY_AVX2
constinit const NarrowKernels kAvx2Narrow = HWY_NAMESPACE::kKernels;
#elif HWY_TARGET == HWY_SSE4
constinit const NarrowKernels kSse4Narrow = HWY_NAMESPACE::kKernels;
#endif

}  // namespace thimble::kernels
