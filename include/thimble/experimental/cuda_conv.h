// EXPERIMENTAL: any release may change this interface. Link libthimble-conv-cuda, which loads cuBLAS.
#pragma once

#include <vector>

#include "thimble/conv.h"

namespace thimble::experimental {

/// "mec-cuda" and "im2col-cuda". Weights and bias are given in host memory, and the input, the output and the
/// workspace in device memory. Convolution::run() comes after what the default stream holds, and waits for its result.
/// Only making a Convolution needs a GPU: all that exist at once use the one that was current for the first.
THIMBLE_API std::vector<ConvAlgorithm> cuda_conv_algorithms();

}  // namespace thimble::experimental
