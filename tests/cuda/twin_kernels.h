#pragma once

#include "cuda/kernels/launch.h"

namespace thimble::cuda::twin {

// Returns null, or what a GPU would refuse or get wrong.
const char* run_kernel(const Kernel& kernel, const Launch& launch);

}  // namespace thimble::cuda::twin
