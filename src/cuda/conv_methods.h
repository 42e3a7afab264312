// The GPU's algorithms behind thimble/conv.h.
#pragma once

#include "convlib/geometry.h"
#include "cuda/convolve.h"

namespace thimble::cuda {

// Lowered whole.
Convolution convolution_of(const convlib::Geometry& geometry, Lowering lowering);

}  // namespace thimble::cuda
