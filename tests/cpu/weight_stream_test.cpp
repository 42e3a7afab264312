// Streamed weights against resident ones, on random graphs in packed files.
#include "cpu/weight_stream.h"

#include <gtest/gtest.h>

#include "cpu/executor.h"
#include "model/network.h"
#include "model/packed_model.h"
#include "ops/elements.h"
#include "passes/fold.h"
#include "passes/simplify.h"
#include "program/lower.h"
#include "program/narrow.h"
#include "random_graph.h"
#include "random_quantised_graph.h"
#include "support/temporary_folder.h"

namespace thimble::cpu {
namespace {

using namespace thimble::testing;
using Bytes = std::vector<std::byte>;

Bytes outputs_of(const CompiledProgram& compiled, const std::vector<plan::StagePlan>& stages, model::WeightStore& store,
                 const ops::Value& input, ThreadPool& pool) {
  const plan::Workload& workload = compiled.workload();
  const WeightStream stream(compiled, stages, store);
  Executor executor(compiled, plan::make_plan(workload, plan::Scheduler(workload.flow), stages),
                    store.acquire(compiled.program().graph, stream.others_of(workload.weights_of(stages))), stream);
  const void* data = input.bytes.data();
  executor.run({.tensors = {&data, 1}}, pool);
  Bytes all;
  for (std::size_t index = 0; index < compiled.program().outputs.size(); ++index) {
    const ops::TensorRef output = executor.output(index);
    const auto* first = static_cast<const std::byte*>(output.data);
    all.insert(all.end(), first, first + graph::tensor_bytes(output.type, output.shape));
  }
  return all;
}

// Returns how many stages streamed.
int compare_with_resident(TestGraph test, Precision precision, Dice& dice, ThreadPool& pool) {
  const TemporaryFolder folder;
  const std::vector<graph::Shape> shapes = test.input_shapes();
  passes::simplify(test.graph);
  model::write_packed_model(test.graph, folder.path("model.thimble"), {.precision = precision});
  const model::NetworkPtr network = model::load_network(folder.path("model.thimble"));
  program::Program program = program::lower(passes::specialise(network->graph, shapes), nullptr, {});
  program::narrow(program, precision == Precision::half, kernels::default_set());
  const CompiledProgram compiled(std::move(program), kernels::default_set(), pool.threads());

  std::vector<plan::StagePlan> resident;
  std::vector<plan::StagePlan> streaming;
  int count = 0;
  for (const std::vector<plan::Method>& methods : compiled.workload().methods) {
    const auto method = static_cast<int>(dice.between(0, std::ssize(methods) - 1));
    std::size_t read_bytes = 0;
    for (const program::WeightSpec& spec : methods[method].weights) {
      if (const auto extent = network->weights.extent_of(compiled.program().graph, spec))
        read_bytes += bytes_in_arena(*extent);
    }
    if (dice.one_in(4)) read_bytes = 0;
    if (read_bytes > 0) ++count;
    streaming.push_back(compiled.workload().stage_plan(resident.size(), method, dice.pick({1, 3, 8}), read_bytes));
    resident.push_back(compiled.workload().stage_plan(resident.size(), method, dice.pick({2, 64})));
  }
  const ops::Value input = dice.tensor(shapes[0]);
  EXPECT_TRUE(outputs_of(compiled, streaming, network->weights, input, pool) ==
              outputs_of(compiled, resident, network->weights, input, pool));
  return count;
}

TEST(WeightStream, GivesTheSameBitsWithAnyThreads) {
  ThreadPool pools[] = {ThreadPool(1), ThreadPool(3)};
  int streamed = 0;
  for (std::uint64_t seed = 1; seed <= 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    TestGraph test = seed % 3 == 0 ? make_random_quantised_graph(seed) : make_random_graph(seed);
    streamed += compare_with_resident(std::move(test), seed % 3 == 1 ? Precision::half : Precision::full, dice,
                                      pools[seed % 2]);
  }
  EXPECT_GT(streamed, 60);
}

TEST(WeightStream, ThreadsShareALargeBlock) {
  ThreadPool pool(3);
  Dice dice(2);
  TestGraph test;
  graph::TensorId last = test.input({1, 70, 9, 9});
  for (int layer = 0; layer < 4; ++layer)
    last = test.node("Conv", {last, test.constant(dice.tensor({70, 70, 3, 3}, 0.1F))}, {{"pads", Integers(4, 1)}});
  test.output(last);
  EXPECT_GT(compare_with_resident(std::move(test), Precision::full, dice, pool), 0);
}

}  // namespace
}  // namespace thimble::cpu
