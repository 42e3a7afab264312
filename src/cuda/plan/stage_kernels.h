// The launches of the stages that has_kernels() accepts. Each function adds them to the builder, and returns a name for
// people, such as "depthwise".
#pragma once

#include <string>

#include "cuda/plan/builder.h"

namespace thimble::cuda {

// One dense convolution, or several that Storage has merged.
std::string add_dense(Builder& builder, std::span<const program::Conv* const> layers, bool uses_halves,
                      const std::optional<IntegerSums>& integers);

// Any other but a head. The picture's kernel has yet to be given a picture.
std::string add_stage(Builder& builder, const program::Stage& stage);

}  // namespace thimble::cuda
