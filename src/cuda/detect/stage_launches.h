// The launches of one stage, whose inputs and output the pass has stored.
#pragma once

#include "cuda/detect/pass.h"

namespace thimble::cuda {

// A convolution is lowered in bands whose workspace is within `workspace_limit`, or failing that a row at a time.
// The stage that reads the picture launches only its epilogue.
void launch_image_stage(Pass& pass, const program::Stage& stage, std::size_t workspace_limit);

// Computes one level's logits, which stay in the arena to the end.
Level launch_head(Pass& pass, const program::Head& head, std::size_t workspace_limit);

}  // namespace thimble::cuda
