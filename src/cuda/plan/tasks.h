// The order of work: which side computes each stage, the copies between the sides, and which convolutions are one.
//
// A stage runs on the GPU if it has kernels there, with one exception. Each change of sides makes one wait for the
// other, so a small stage that follows the CPU's, and finds all of its inputs there, stays on the CPU too.
#pragma once

#include <vector>

#include "plan/dataflow.h"
#include "program/program.h"

namespace thimble::cuda {

// For each stage. A Constant is on neither side: it is made wherever it is read.
std::vector<bool> stages_on_gpu(const program::Program& program, const plan::Dataflow& flow);

struct Task {
  enum class Kind { launch, on_host, upload, download };

  Kind kind;
  std::vector<std::size_t> stages;  // One, or convolutions that are merged. None for a copy.
  std::vector<int> buffers;         // All that it reads or writes.

  bool touches_device() const { return kind != Kind::on_host; }
  bool touches_host() const { return kind != Kind::launch; }
};

// `leaders` has for each stage the first of those that it is merged with, or itself. The outputs end up on the host.
std::vector<Task> order_tasks(const program::Program& program, const plan::Dataflow& flow,
                              const std::vector<bool>& is_on_gpu, const std::vector<std::size_t>& leaders);

}  // namespace thimble::cuda
