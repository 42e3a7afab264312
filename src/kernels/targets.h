// Which instruction sets are compiled. Include it before any header of Highway.
#pragma once

#if defined(__x86_64__)
#define HWY_COMPILE_ALL_ATTAINABLE
// Leaves AVX-512, AVX2, SSE4 and the portable code, which kernel_set.cpp chooses between.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_EMU128 | HWY_SCALAR))
#define HWY_BASELINE_TARGETS HWY_BASELINE_SCALAR
#define HWY_DISABLE_PCLMUL_AES
#else
// Highway's detection asks NEON for AES, which the Raspberry Pi 3 and 4 lack.
#define HWY_COMPILE_ONLY_STATIC
// Unless told that it cannot detect the CPU, Highway would still compile that one target with "+crypto".
#define TOOLCHAIN_MISS_SYS_AUXV_H
#endif

#include "kernels/kernel_set.h"

namespace thimble::kernels {

#if defined(__x86_64__)
extern const KernelSet kAvx512Bf16Set;
extern const KernelSet kAvx512VnniSet;
extern const KernelSet kAvx512Set;
extern const KernelSet kAvxVnniSet;
extern const KernelSet kAvx2Set;
extern const KernelSet kSse4Set;
extern const NarrowKernels kAvx512Narrow;
extern const NarrowKernels kAvx2Narrow;
extern const NarrowKernels kSse4Narrow;
#elif defined(__aarch64__)
extern const KernelSet kNeonDotSet;
#endif
extern const KernelSet kBaselineSet;
extern const NarrowKernels kBaselineNarrow;

}  // namespace thimble::kernels
