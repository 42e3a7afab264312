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
extern const KernelSet kAvx512Set;
extern const KernelSet kAvx2Set;
extern const KernelSet kSse4Set;
#endif
extern const KernelSet kBaselineSet;

}  // namespace thimble::kernels
