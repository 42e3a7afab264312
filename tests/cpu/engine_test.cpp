// The engine interface as the CPU keeps it.
#include "cpu/engine.h"

#include <gtest/gtest.h>

#include "base/thread_pool.h"
#include "passes/fold.h"
#include "program/lower.h"
#include "support/test_graph.h"

namespace thimble::cpu {
namespace {

using namespace thimble::testing;

constexpr std::int64_t kChannels = 16;

// Counts how often it is read from its start.
class Watched final : public graph::Constant {
 public:
  explicit Watched(graph::ConstantPtr value) : value_(std::move(value)) {}

  std::size_t size_bytes() const override { return value_->size_bytes(); }
  void read(std::size_t offset_bytes, std::span<std::byte> out) const override {
    if (offset_bytes == 0) ++reads;
    value_->read(offset_bytes, out);
  }

  mutable int reads = 0;

 private:
  const graph::ConstantPtr value_;
};

class CpuEngine : public ::testing::Test {
 protected:
  // One 3 x 3 layer, for any height.
  CpuEngine() {
    TestGraph test;
    const graph::TensorId input = test.input({1, kChannels, 8, 32});
    const graph::TensorId filters = test.constant(Dice(1).tensor({kChannels, kChannels, 3, 3}));
    test.output(test.node("Conv", {input, filters}, {{"pads", Integers(4, 1)}}));
    test.graph.tensor(input).shape[2] = graph::Shape::kUnknown;
    weights = std::make_shared<Watched>(test.graph.tensor(filters).constant);
    test.graph.tensor(filters).constant = weights;
    network = model::make_network("test", test.graph);
    cpu = make_engine(network, std::make_shared<ThreadPool>(2));
  }

  std::unique_ptr<engine::Executable> compile(std::int64_t height) {
    const graph::Shape shape{1, kChannels, height, 32};
    return cpu->compile(program::lower(passes::specialise(network->graph, {&shape, 1}), nullptr, {}));
  }

  std::shared_ptr<Watched> weights;
  model::NetworkPtr network;
  std::unique_ptr<engine::Engine> cpu;
};

TEST_F(CpuEngine, ReadsWeightsOnlyToPrepareAndOnlyThoseThatItLacks) {
  const std::unique_ptr<engine::Executable> low = compile(8);
  const std::unique_ptr<engine::Executable> tall = compile(64);
  tall->report(tall->frontier().back());
  EXPECT_EQ(weights->reads, 0);
  low->prepare(low->option_at({}));
  cpu->release();
  tall->prepare(tall->option_at({.band_level = 5}));
  EXPECT_EQ(weights->reads, 1);
  tall->prepare(tall->option_at({.upgrades = 1}));
  EXPECT_EQ(weights->reads, 2) << "for Winograd's copy";
  tall->prepare(tall->option_at({}));
  EXPECT_EQ(weights->reads, 3) << "the first copy made way for that one";
}

TEST_F(CpuEngine, EnginesOfOneNetworkShareItsWeights) {
  const std::unique_ptr<engine::Executable> first = compile(8);
  first->prepare(first->smallest());
  const std::unique_ptr<engine::Engine> other = make_engine(network, std::make_shared<ThreadPool>(1));
  const std::unique_ptr<engine::Executable> second = other->compile(first->program());
  second->prepare(second->smallest());
  EXPECT_EQ(weights->reads, 1);
}

TEST_F(CpuEngine, HoldsAnArenaOnlyForTheExecutableThatWasPreparedLast) {
  std::unique_ptr<engine::Executable> low = compile(8);
  std::unique_ptr<engine::Executable> tall = compile(64);
  const plan::Option option = tall->smallest();
  low->prepare(low->smallest());
  tall->prepare(option);
  low.reset();
  EXPECT_EQ(cpu->usage().arena_bytes, option.arena_bytes);
  const engine::PlanReport report = tall->report(option);
  EXPECT_EQ(report.weight_bytes + report.arena_bytes + report.bookkeeping_bytes, option.bytes());
  tall.reset();
  EXPECT_EQ(cpu->usage().arena_bytes, 0U);
  EXPECT_EQ(cpu->usage().weight_bytes, option.weight_bytes);
}

}  // namespace
}  // namespace thimble::cpu
