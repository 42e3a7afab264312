// Runs one plan in one arena. Only its constructor allocates.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/pages.h"
#include "base/thread_pool.h"
#include "ops/operator.h"
#include "plan/plan.h"
#include "runtime/even_rows.h"
#include "runtime/weight_store.h"

namespace thimble::runtime {

// For one thread at a time. Executors can share a program and its weights.
class Executor {
 public:
  // `weights` has a block for each of plan::weights_of(). `program` must outlive the executor.
  Executor(const plan::Program& program, plan::Plan plan, std::vector<Block> weights);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  const plan::Plan& plan() const { return plan_; }

  // `inputs` has a row-major tensor for each of the graph's inputs, or nothing if the program reads a picture.
  // `pool` has the program's number of threads. If `stage_ns` is not empty, each stage's time is added to its entry.
  void run(std::span<const void* const> inputs, const ops::Streams& streams, ThreadPool& pool,
           std::span<double> stage_ns = {});

  // One of the graph's outputs, until the next run. It can be an input's own memory.
  ops::TensorRef output(std::size_t index) const;

 private:
  void run_step(const plan::Step& step, const ops::Context& context) const;

  const plan::Program& program_;
  const plan::Plan plan_;
  const std::vector<Block> weights_;
  std::vector<const std::byte*> weight_data_;
  std::vector<std::size_t> first_weight_;  // For each stage.
  Pages arena_;
  std::vector<float*> table_;
  std::vector<graph::Shape> shapes_;
  EvenRows even_rows_;
};

}  // namespace thimble::runtime
