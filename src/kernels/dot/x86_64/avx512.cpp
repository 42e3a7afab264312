// The arithmetic is the limit, so a tile of 16 sums is enough, and leaves general registers for the hazards.
#include "kernels/dot/x86_64/sums-inl.h"

namespace thimble::kernels {

constinit const DotKernel kAvx512Bytes = paired_kernel<8, 2>(2.5);

}  // namespace thimble::kernels
