// A program with a runnable stage for each of its values, and what the planner needs to know of them.
#pragma once

#include <vector>

#include "cpu/stage.h"

namespace thimble::cpu {

// Immutable, and it does not move: its parts refer to each other.
class CompiledProgram {
 public:
  CompiledProgram(program::Program program, const kernels::KernelSet& kernels, int threads);
  CompiledProgram(const CompiledProgram&) = delete;
  CompiledProgram& operator=(const CompiledProgram&) = delete;

  const program::Program& program() const { return program_; }
  const kernels::KernelSet& kernels() const { return kernels_; }
  const plan::Workload& workload() const { return workload_; }
  const Stage& stage(std::size_t index) const { return *stages_[index]; }

 private:
  const program::Program program_;
  const kernels::KernelSet& kernels_;
  plan::Workload workload_;
  std::vector<StagePtr> stages_;
};

}  // namespace thimble::cpu
