#include "cpu/compiled_program.h"

namespace thimble::cpu {

CompiledProgram::CompiledProgram(program::Program program, const kernels::KernelSet& kernels, int threads)
    : program_(std::move(program)), kernels_(kernels), workload_{.flow = plan::Dataflow(program_), .threads = threads} {
  const Environment environment{program_.graph, kernels};
  stages_.reserve(program_.stages.size());
  workload_.methods.reserve(program_.stages.size());
  for (const program::Stage& value : program_.stages) {
    StagePtr stage =
        std::visit([&](const auto& operation) { return make_stage(operation, environment); }, value.operation);
    workload_.methods.push_back(stage->methods());
    if (const std::size_t bytes = stage->scratch_bytes(threads)) workload_.flow.add_scratch(stages_.size(), bytes);
    stages_.push_back(std::move(stage));
  }
}

}  // namespace thimble::cpu
