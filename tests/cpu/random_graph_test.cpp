// The engine against the interpreter on random graphs. THIMBLE_RANDOM_GRAPHS sets how many are tried, and
// THIMBLE_FIRST_SEED where they start.
#include "random_graph.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "base/format.h"
#include "cpu/executor.h"
#include "ops/elements.h"
#include "ops/evaluate.h"
#include "passes/fold.h"
#include "passes/simplify.h"
#include "plan/plan.h"

namespace thimble::cpu {
namespace {

using namespace thimble::testing;
using Values = std::vector<ops::Value>;

// Winograd F(4, 3) is the least exact of the algorithms.
constexpr double kTolerance = 1e-4;

std::uint64_t setting(const char* name, std::uint64_t fallback) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtoull(text, nullptr, 10) : fallback;
}

struct Setup {
  int threads;
  int band_rows;  // 0 for another height at each stage.
};
constexpr Setup kSetups[] = {{1, 1 << 20}, {1, 1}, {2, 3}, {3, 0}, {2, 0}};

// `variant_seed` alone decides the algorithms, with 0 for the first of each stage.
std::vector<plan::Pace> make_paces(const program::Program& program, std::uint64_t variant_seed, int band_rows,
                                   Dice& dice) {
  Dice variant_dice(variant_seed);
  std::vector<plan::Pace> paces;
  paces.reserve(program.stages.size());
  for (const auto& stage : program.stages) {
    const auto variant =
        static_cast<int>(variant_seed == 0 ? 0 : variant_dice.between(0, std::ssize(stage->variants) - 1));
    const int band = band_rows != 0 ? band_rows : dice.pick({1, 2, 3, 4, 5, 8, 13, 64});
    paces.push_back({variant, std::min(std::max(band, stage->variants[variant].row_multiple), stage->rows())});
  }
  return paces;
}

Values run_in_bands(const program::Program& program, const std::vector<plan::Pace>& paces, const ops::Value& input,
                    ThreadPool& pool) {
  WeightStore store({});
  Executor executor(program, plan::make_plan(program, plan::Scheduler(program), paces),
                    store.acquire(program.graph, plan::weights_of(program, paces)));
  // A first run leaves NaN all over the arena, which spoils any result that depends on what a row held before.
  const ops::Value poison =
      floats(input.shape, Floats(input.shape.element_count(), std::numeric_limits<float>::quiet_NaN()));
  for (const void* data : {poison.bytes.data(), input.bytes.data()}) executor.run({&data, 1}, {}, pool);
  Values outputs;
  for (std::size_t index = 0; index < program.outputs.size(); ++index) {
    const ops::TensorRef output = executor.output(index);
    ops::copy_all(ops::ref_of(outputs.emplace_back(ops::make_value(output.type, output.shape))), output);
  }
  return outputs;
}

class RandomGraphs : public ::testing::Test {
 protected:
  // Returns what is wrong, or nothing.
  std::string check(const TestGraph& test, std::uint64_t seed) {
    Dice dice(seed);
    const ops::Value input = dice.tensor(test.input_shapes()[0]);
    const Values expected = ops::interpret(test.graph, {input});
    graph::Graph graph = test.graph;
    if (seed % 2 == 0) passes::simplify(graph);
    graph = passes::specialise(graph, test.input_shapes());

    for (const kernels::KernelSet* kernels : kernels::supported_sets()) {
      const std::uint64_t variant_seed = dice.between(0, 3);
      Values first;
      for (const auto [threads, band_rows] : kSetups) {
        const program::Program program = plan::lower(graph, nullptr, {}, *kernels, threads);
        const Values actual =
            run_in_bands(program, make_paces(program, variant_seed, band_rows, dice), input, pools_[threads - 1]);
        const bool is_first = first.empty();
        if (is_first) first = actual;
        for (std::size_t i = 0; i < expected.size(); ++i) {
          if (is_first ? relative_error(actual[i], expected[i]) < kTolerance : actual[i].bytes == first[i].bytes)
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

 private:
  ThreadPool pools_[3] = {ThreadPool(1), ThreadPool(2), ThreadPool(3)};
};

TEST_F(RandomGraphs, MatchTheInterpreterAndAreBitIdenticalAcrossBandsAndThreads) {
  const std::uint64_t first = setting("THIMBLE_FIRST_SEED", 1);
  const std::uint64_t end = first + setting("THIMBLE_RANDOM_GRAPHS", 150);
  for (std::uint64_t seed = first; seed < end; ++seed) {
    const TestGraph test = make_random_graph(seed);
    const std::string fault = check(test, seed);
    EXPECT_TRUE(fault.empty()) << "seed " << seed << ": " << fault << test.describe();
  }
}

}  // namespace
}  // namespace thimble::cpu
