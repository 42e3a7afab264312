// A detector's program on a device: the CPU's own stages, in the order that its scheduler gives them when each is
// one step, placed by the same best fit.
#pragma once

#include "cuda/detect/pass.h"
#include "pipeline/accelerator.h"

namespace thimble::cuda {

// Throws, naming each operator that has no kernel here.
void require_supported(const program::Program& program);

// What a pass leaves for its caller to do.
struct Ends {
  // It must run first, once it is given a picture. It writes to the start of the tensors' region, and until it has
  // run, all that lies after `input_bytes` of that region is free.
  Preprocess preprocess;
  int input_pixels = 0;
  std::size_t input_bytes = 0;

  const std::int32_t* box_count = nullptr;
  const Box* boxes = nullptr;
};

// From the network's input to the final boxes.
Ends launch_network(Pass& pass, const program::Program& program, const pipeline::BoxRules& rules,
                    std::size_t workspace_limit);

}  // namespace thimble::cuda
