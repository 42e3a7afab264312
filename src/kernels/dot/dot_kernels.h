// The dot kernels. Each is a file of its own, compiled for its own instruction set, so that the linker keeps its code
// together and a run maps no other's. Those files use no inline function of a library: the linker could take their
// copy of it for code that runs on any CPU.
#pragma once

#include "kernels/narrow.h"

namespace thimble::kernels {

// Plain loops. They are the others' oracle, and the first also serves a CPU with nothing better.
extern const DotKernel kPlainBytes;
extern const DotKernel kPlainHalves;

#if defined(__x86_64__)
extern const DotKernel kSse4Bytes;
extern const DotKernel kAvx2Bytes;
extern const DotKernel kAvxVnniBytes;
extern const DotKernel kAvx512Bytes;
extern const DotKernel kAvx512VnniBytes;
extern const DotKernel kAvx512Bfloat16;
#elif defined(__aarch64__)
extern const DotKernel kNeonBytes;
extern const DotKernel kNeonDotBytes;
extern const DotKernel kNeonFloat16;
#endif

}  // namespace thimble::kernels
