// EXPERIMENTAL: any release may change this interface. Link libthimble-conv-cuda, which loads cuBLAS.
#pragma once

#include <vector>

#include "thimble/conv.h"

namespace thimble::experimental {

/// "mec-cuda", "im2col-cuda" and "direct-cuda". Weights and bias are given in host memory, and the input, the output
/// and the workspace in device memory. Convolution::run() comes after what the default stream holds, and waits for its
/// result. Only making a Convolution needs a GPU: all that exist at once use the one that was current for the first.
THIMBLE_API std::vector<ConvAlgorithm> cuda_conv_algorithms();

/// "half-cuda", on tensor cores. It rounds the input and the weights to float16, so it is not among those that
/// ConvAlgorithm::fastest() may choose from. The sums and the output are float32.
THIMBLE_API ConvAlgorithm cuda_half_conv_algorithm();

}  // namespace thimble::experimental
