// Softmax's inner loop, for the operators that contain one.
#pragma once

#include <cstdint>

#include "kernels/kernel_set.h"

namespace thimble::ops {

// In place, over rows that lie end to end and are not empty. Without `simd`, in the reference arithmetic.
void softmax_rows(const kernels::KernelSet* simd, float* values, std::int64_t rows, std::int64_t length);

}  // namespace thimble::ops
