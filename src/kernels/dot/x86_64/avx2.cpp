// 8 sums, 4 vectors of weights, 2 inputs and 2 products fill the 16 registers.
#include "kernels/dot/x86_64/sums-inl.h"

namespace thimble::kernels {

constinit const DotKernel kAvx2Bytes = paired_kernel<4, 1>(5);

}  // namespace thimble::kernels
