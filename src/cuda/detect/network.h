// A detector's program on a device: its stages in the order that the scheduler gives them when each is one step, and
// its tensors placed by the same best fit as the CPU's rows.
#pragma once

#include "cuda/detect/pass.h"
#include "engine/engine.h"
#include "plan/dataflow.h"

namespace thimble::cuda {

struct Network {
  // engine::require_cuda_support() must have accepted the program.
  Network(program::Program lowered, engine::BoxRules box_rules)
      : program(std::move(lowered)), flow(program), rules(std::move(box_rules)) {}
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  const program::Program program;
  const plan::Dataflow flow;
  engine::BoxRules rules;
};

// What a pass leaves to its caller: filling the input before it, and fetching the boxes after it.
struct InputAndBoxes {
  // It must run first, once it is given a picture. It writes to the start of the tensors' region, and until it has
  // run, all that lies after `input_bytes` of that region is free.
  Preprocess preprocess;
  int input_pixels = 0;
  std::size_t input_bytes = 0;

  const std::int32_t* box_count = nullptr;
  const Box* boxes = nullptr;
  const float* key_points = nullptr;
  int point_values = 0;  // For each box.
};

// From the network's input to the final boxes.
InputAndBoxes launch_network(Pass& pass, const Network& network, std::size_t workspace_limit);

}  // namespace thimble::cuda
