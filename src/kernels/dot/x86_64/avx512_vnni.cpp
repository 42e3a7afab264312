// 12 loads feed 20 dot products. A taller tile would run out of general registers for its pointers.
#include "kernels/dot/x86_64/sums-inl.h"

namespace thimble::kernels {
namespace {

struct Instruction {
  static constexpr bool kOfBytes = true;
  // In assembly, because with the intrinsic GCC copies each sum to another register and back.
  THIMBLE_INLINE static void add(Words& sums, Words inputs, Words weights) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
  }
};

template <int kPixels, int kPanels>
using Sums = FusedSums<Instruction, kPixels, kPanels>;

}  // namespace

constinit const DotKernel kAvx512VnniBytes = TileWalk<Sums, 10, 2>::kernel(1);

}  // namespace thimble::kernels
