// The kernel sets for testing on any x86 machine. Link the library `test_emulated_sets`.
//
// A set that lacks only its dot-product instruction here is run all the same: the instruction traps, and a signal
// handler does what its manual says on the saved registers. Everything around it is the code that ships.
#pragma once

#include <vector>

#include "kernels/kernel_set.h"

namespace thimble::testing {

// Those that this CPU cannot run by itself. Each such instruction takes microseconds. Installs the handler.
std::vector<const kernels::KernelSet*> emulated_sets();

// With the supported ones, and one that has the plain kernel for 16-bit floats.
std::vector<const kernels::KernelSet*> narrow_sets(bool with_emulated);

}  // namespace thimble::testing
