// The same tile as for VNNI, with two products to a step in place of four.
#include "kernels/dot/x86_64/sums-inl.h"

namespace thimble::kernels {
namespace {

struct Instruction {
  static constexpr bool kOfBytes = false;
  // In assembly, because with the intrinsic GCC copies each sum to another register and back.
  THIMBLE_INLINE static void add(Words& sums, Words inputs, Words weights) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
  }
};

template <int kPixels, int kPanels>
using Sums = FusedSums<Instruction, kPixels, kPanels>;

}  // namespace

constinit const DotKernel kAvx512Bfloat16 = TileWalk<Sums, 10, 2>::kernel(1);

}  // namespace thimble::kernels
