// One user of a network: its threads, its programs for the last few input sizes, and the arena of the current one.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "engine/engine.h"
#include "model/network.h"
#include "pipeline/budget.h"

namespace thimble::pipeline {

class Session {
 public:
  static constexpr std::size_t kMostPrograms = 4;

  // Looks at the graph for one set of input shapes, and says what to make of it. Null asks for tensors in and out.
  using ChooseEnds = std::function<program::Boundary(const graph::Graph& specialised, const inspect::DenseHead* head)>;

  Session(NetworkPtr network, const Settings& settings, ChooseEnds choose_ends = nullptr);

  const NetworkPtr& network() const { return network_; }
  const Settings& settings() const { return settings_; }

  // Makes the program for these shapes the current one. No weights are read and no arena is made.
  void compile(std::span<const graph::Shape> input_shapes);
  const program::Program& program() const { return planner().program(); }
  const engine::Executable& planner() const { return *compiled_.back().executable; }
  const engine::Engine& engine() const { return engine_; }
  engine::BoxRules rules;

  // The plan for the current program, leaving `buffer_bytes` of the budget to the caller. Throws BudgetError.
  plan::Option choose(std::size_t buffer_bytes);
  // As of the last choose() or prepare().
  const Overhead& overhead() const { return overhead_; }
  const Limit& limit() const { return limit_; }

  // Measures the process now and never again, for a caller whose buffers stay resident while the input size changes.
  // `uncharged_bytes` of what is mapped will not be touched.
  void pin_overhead(std::size_t uncharged_bytes, std::size_t buffer_bytes);

  // Loads that plan's weights and makes its arena. While the current plan will do, it allocates nothing.
  void prepare(std::size_t buffer_bytes);

  // After prepare().
  void run(std::span<const void* const> inputs, engine::Run streams);
  const engine::Executable& executor() const { return planner(); }
  const plan::Option& option() const { return option_; }

  // From now on, adds up each stage's time. It starts again from zero when the plan changes.
  void start_profile();
  std::span<const double> stage_ns() const { return stage_ns_; }

 private:
  struct Compiled {
    std::vector<graph::Shape> shapes;
    std::unique_ptr<engine::Executable> executable;
  };

  std::size_t available_bytes() const;
  void measure();
  void prepare_accelerator();

  const NetworkPtr network_;
  const Settings settings_;
  const ChooseEnds choose_ends_;
  const std::shared_ptr<ThreadPool> pool_;
  const std::unique_ptr<engine::Engine> cpu_;
  engine::Engine& engine_;
  std::vector<Compiled> compiled_;  // The current one is last.
  bool is_measured_ = false;
  bool is_pinned_ = false;
  Overhead overhead_;
  Limit limit_;

  plan::Option option_;
  std::size_t planned_buffer_bytes_ = 0;
  bool executor_ = false;
  bool is_profiling_ = false;
  std::vector<double> stage_ns_;
};

}  // namespace thimble::pipeline
