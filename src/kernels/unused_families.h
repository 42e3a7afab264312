// Every mapped page of a program is charged to its budget, and an x86 program has kernels for four families of CPUs.
// A program that is linked with families.ld uses only the default set, and gives back the pages of the other three.
#pragma once

#include "kernels/kernel_set.h"

namespace thimble::kernels {

// After this, only sets of the same family can run. In any other program, and in a library, it does nothing.
void unmap_unused_families(const KernelSet& used);

}  // namespace thimble::kernels
