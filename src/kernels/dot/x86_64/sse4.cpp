// 8 sums, of 16 registers.
#include "kernels/dot/x86_64/sums-inl.h"

namespace thimble::kernels {

constinit const DotKernel kSse4Bytes = paired_kernel<2, 1>(10);

}  // namespace thimble::kernels
