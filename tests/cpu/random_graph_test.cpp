// The engine against the interpreter on random graphs. THIMBLE_RANDOM_GRAPHS sets how many are tried, and
// THIMBLE_FIRST_SEED where they start.
#include "random_graph.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <map>

#include "base/format.h"
#include "cpu/executor.h"
#include "ops/elements.h"
#include "ops/evaluate.h"
#include "passes/fold.h"
#include "passes/simplify.h"
#include "program/lower.h"
#include "program/narrow.h"
#include "random_quantised_graph.h"
#include "support/emulated_sets.h"

namespace thimble::cpu {
namespace {

using namespace thimble::testing;
using Values = std::vector<ops::Value>;

// Winograd F(4, 3) is the least exact of the algorithms.
constexpr double kTolerance = 1e-4;
// bfloat16 rounds each of up to a few dozen layers by 0.4%.
constexpr double kHalfTolerance = 5e-2;

std::uint64_t setting(const char* name, std::uint64_t fallback) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtoull(text, nullptr, 10) : fallback;
}

struct Setup {
  int threads;
  int band_rows;  // 0 for another height at each stage.
};
constexpr Setup kSetups[] = {{1, 1 << 20}, {1, 1}, {2, 3}, {3, 0}, {2, 0}};
constexpr Setup kTwoSetups[] = {kSetups[0], kSetups[3]};

// `method_seed` alone decides the methods, with 0 for the first of each stage.
std::vector<plan::StagePlan> make_stage_plans(const plan::Workload& workload, std::uint64_t method_seed, int band_rows,
                                              Dice& dice) {
  Dice method_dice(method_seed);
  std::vector<plan::StagePlan> stages;
  stages.reserve(workload.methods.size());
  for (const std::vector<plan::Method>& methods : workload.methods) {
    const auto method = static_cast<int>(method_seed == 0 ? 0 : method_dice.between(0, std::ssize(methods) - 1));
    const int band = band_rows != 0 ? band_rows : dice.pick({1, 2, 3, 4, 5, 8, 13, 64});
    stages.push_back(workload.stage_plan(stages.size(), method, band));
  }
  return stages;
}

Values run_in_bands(const CompiledProgram& compiled, const std::vector<plan::StagePlan>& stages,
                    const ops::Value& input, ThreadPool& pool) {
  const program::Program& program = compiled.program();
  const plan::Workload& workload = compiled.workload();
  model::WeightStore store({});
  Executor executor(compiled, plan::make_plan(workload, plan::Scheduler(workload.flow), stages),
                    store.acquire(program.graph, workload.weights_of(stages)));
  // A first run leaves NaN all over the arena, which spoils any result that depends on what a row held before.
  const ops::Value poison =
      floats(input.shape, Floats(input.shape.element_count(), std::numeric_limits<float>::quiet_NaN()));
  for (const void* data : {poison.bytes.data(), input.bytes.data()}) executor.run({.tensors = {&data, 1}}, pool);
  Values outputs;
  for (std::size_t index = 0; index < program.outputs.size(); ++index) {
    const ops::TensorRef output = executor.output(index);
    ops::copy_all(ops::ref_of(outputs.emplace_back(ops::make_value(output.type, output.shape))), output);
  }
  return outputs;
}

struct Trial {
  std::vector<const kernels::KernelSet*> sets;
  double tolerance = 0;
  bool in_half_precision = false;
  std::span<const Setup> setups = kSetups;
};

class RandomGraphs : public ::testing::Test {
 protected:
  void try_graphs(TestGraph (*make)(std::uint64_t), std::uint64_t count, const Trial& trial) {
    const std::uint64_t first = setting("THIMBLE_FIRST_SEED", 1);
    for (std::uint64_t seed = first; seed < first + setting("THIMBLE_RANDOM_GRAPHS", count); ++seed) {
      const TestGraph test = make(seed);
      const std::string fault = check(test, seed, seed % 2 == 0 || make != make_random_graph, trial);
      EXPECT_TRUE(fault.empty()) << "seed " << seed << ": " << fault << test.describe();
    }
  }

  // How many convolutions have been run in each type.
  std::map<std::string, int> layers_;

 private:
  // Returns what is wrong, or nothing.
  std::string check(const TestGraph& test, std::uint64_t seed, bool simplifies, const Trial& trial) {
    Dice dice(seed);
    const ops::Value input = dice.tensor(test.input_shapes()[0]);
    const Values expected = ops::interpret(test.graph, {input});
    graph::Graph graph = test.graph;
    if (simplifies) passes::simplify(graph);
    const program::Program lowered = program::lower(passes::specialise(graph, test.input_shapes()), nullptr, {});

    for (const kernels::KernelSet* kernels : trial.sets) {
      program::Program program = lowered;
      program::narrow(program, trial.in_half_precision, *kernels);
      for (const program::Stage& stage : program.stages) {
        if (std::holds_alternative<program::Conv>(stage.operation)) ++layers_[program::describe_types(stage)];
      }
      const std::uint64_t method_seed = dice.between(0, 3);
      Values first;
      for (const auto [threads, band_rows] : trial.setups) {
        const CompiledProgram compiled(program, *kernels, threads);
        const Values actual = run_in_bands(
            compiled, make_stage_plans(compiled.workload(), method_seed, band_rows, dice), input, pools_[threads - 1]);
        const bool is_first = first.empty();
        if (is_first) first = actual;
        for (std::size_t i = 0; i < expected.size(); ++i) {
          if (is_first ? relative_error(actual[i], expected[i]) <= trial.tolerance : actual[i].bytes == first[i].bytes)
            continue;
          return format("{} with {}, {} threads and bands of {} differs from {}; its error is {}",
                        test.graph.outputs[i].name, kernels->name, threads, band_rows,
                        is_first ? "the interpreter's" : "that of whole tensors",
                        relative_error(actual[i], expected[i]));
        }
      }
    }
    return {};
  }

  ThreadPool pools_[3] = {ThreadPool(1), ThreadPool(2), ThreadPool(3)};
};

TEST_F(RandomGraphs, MatchTheInterpreterAndAreBitIdenticalAcrossBandsAndThreads) {
  try_graphs(make_random_graph, 150, {kernels::supported_sets(), kTolerance});
}

TEST_F(RandomGraphs, InHalfPrecisionAreCloseAndBitIdenticalAcrossBandsAndThreads) {
  const std::vector<const kernels::KernelSet*> sets = narrow_sets(false);
  try_graphs(make_random_graph, 80,
             {{sets.front(), sets[sets.size() - 2], sets.back()}, kHalfTolerance, true, kTwoSetups});
  EXPECT_GT(layers_["bfloat16"] + layers_["float16"], layers_["float32"] / 3);
  EXPECT_GT(layers_["float32, float16 weights"], 0);
}

TEST_F(RandomGraphs, QuantisedGiveTheInterpretersVeryBits) {
  try_graphs(make_random_quantised_graph, 80, {narrow_sets(false), 0, false, kTwoSetups});
  EXPECT_GT(layers_["int8"], layers_["float32, int8 weights"] + layers_["float32"]);
}

TEST_F(RandomGraphs, RunOnTheSetsThatThisCpuLacks) {
  const auto setups = std::span(kSetups).last(1);
  try_graphs(make_random_quantised_graph, 8, {emulated_sets(), 0, false, setups});
  try_graphs(make_random_graph, 8, {emulated_sets(), kHalfTolerance, true, setups});
}

}  // namespace
}  // namespace thimble::cpu
