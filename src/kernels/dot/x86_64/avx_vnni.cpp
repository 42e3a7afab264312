// 12 sums, 2 vectors of weights and an input, of 16 registers.
#include "kernels/dot/x86_64/sums-inl.h"

namespace thimble::kernels {
namespace {

struct Instruction {
  static constexpr bool kOfBytes = true;
  // In assembly, because with the intrinsic GCC copies each sum to another register and back.
  THIMBLE_INLINE static void add(Words& sums, Words inputs, Words weights) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(inputs), "x"(weights));
  }
};

template <int kPixels, int kPanels>
using Sums = FusedSums<Instruction, kPixels, kPanels>;

}  // namespace

constinit const DotKernel kAvxVnniBytes = TileWalk<Sums, 6, 1>::kernel(2);

}  // namespace thimble::kernels
