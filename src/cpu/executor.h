// Runs one plan in one arena: it points the row table into the arena once, and a run is then the plan's steps in order.
// Only its constructor allocates.
#pragma once

#include <span>
#include <vector>

#include "base/pages.h"
#include "base/thread_pool.h"
#include "cpu/compiled_program.h"
#include "cpu/equal_rows.h"
#include "cpu/weight_stream.h"
#include "model/weight_store.h"
#include "plan/plan.h"

namespace thimble::cpu {

// For one thread at a time. Executors can share a program and its weights.
class Executor {
 public:
  // `weights` has a block for each of the plan's Workload::weights_of() that `stream` does not. `compiled` must outlive
  // the executor.
  Executor(const CompiledProgram& compiled, plan::Plan plan, std::vector<model::Block> weights,
           WeightStream stream = {});
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  // `pool` has the workload's number of threads.
  void run(const engine::Run& run, ThreadPool& pool);

  // One of the graph's outputs, until the next run. It can be an input's own memory.
  ops::TensorRef output(std::size_t index) const;

 private:
  void run_step(const plan::Step& step, const Context& context) const;

  const CompiledProgram& compiled_;
  const plan::Plan plan_;
  const std::vector<model::Block> weights_;
  const WeightStream stream_;
  std::vector<const std::byte*> weight_data_;
  std::vector<std::size_t> first_weight_;  // For each stage.
  Pages arena_;
  std::vector<std::byte*> table_;
  std::vector<graph::Shape> shapes_;
  EqualRows equal_rows_;
};

}  // namespace thimble::cpu
