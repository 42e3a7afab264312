// Memory as a tested output: which rows are alive together, and what fits in how many bytes.
#include "plan/planner.h"

#include <gtest/gtest.h>

#include <map>

#include "base/format.h"
#include "cpu/compiled_program.h"
#include "passes/fold.h"
#include "plan/placement.h"
#include "program/lower.h"
#include "support/test_graph.h"

namespace thimble::plan {
namespace {

using namespace thimble::testing;
using program::Buffer;
using Compiled = cpu::CompiledProgram;  // The CPU's costs make a real workload.

constexpr int kSide = 128;
constexpr int kChannels = 32;
constexpr std::size_t kRowBytes = sizeof(float) * kSide * kChannels;

class Network {
 public:
  graph::TensorId convolve(graph::TensorId source, int kernel, int stride = 1) {
    const std::int64_t pad = kernel / 2;
    const graph::TensorId weights = test.constant(dice_.tensor({kChannels, test.shape(source)[1], kernel, kernel}));
    const graph::TensorId sums =
        test.node("Conv", {source, weights}, {{"pads", Integers(4, pad)}, {"strides", Integers(2, stride)}});
    return test.node("Mul", {sums, test.node("Sigmoid", {sums})});
  }

  // Ends in one value for each pixel of a much smaller image, so that the output takes no room to speak of.
  Compiled lowered(graph::TensorId last, int threads = 1) {
    const graph::TensorId weights = test.constant(dice_.tensor({1, test.shape(last)[1], 1, 1}));
    test.output(test.node("Conv", {last, weights}, {{"strides", Integers(2, 16)}}));
    return {program::lower(passes::specialise(test.graph, test.input_shapes()), nullptr, {}),
            *kernels::supported_sets().back(), threads};
  }

  TestGraph test;
  const graph::TensorId input = test.input({1, kChannels, kSide, kSide});

 private:
  Dice dice_{1};
};

// A residual block, a way down and up again, and a skip connection around that.
Compiled make_u_net(int threads = 1) {
  Network net;
  const graph::TensorId stem = net.convolve(net.input, 3);
  const graph::TensorId skip = net.test.node("Add", {stem, net.convolve(net.convolve(stem, 1), 3)});
  const graph::TensorId deep = net.convolve(net.convolve(skip, 3, 2), 3);
  const graph::TensorId up =
      net.test.node("Resize", {deep, graph::kNone, net.test.constant(floats({4}, {1, 1, 2, 2}))});
  return net.lowered(net.convolve(net.test.node("Concat", {up, skip}, {{"axis", std::int64_t{1}}}), 1), threads);
}

Planner planner_for(const Compiled& compiled, bool offers_winograd = true, bool can_stream = false) {
  const auto price_of = [&](const program::WeightSpec& spec) -> std::optional<BlockPrice> {
    if (!offers_winograd && !conv::is_lossless(spec.layout)) return std::nullopt;
    const std::size_t bytes = program::block_bytes(compiled.program().graph, spec);
    return BlockPrice{bytes, can_stream ? bytes : 0};
  };
  return {compiled.workload(), price_of, 0};
}

// Keeps its own account of a plan's arena.
class Auditor final : public ScheduleObserver {
 public:
  Auditor(const Compiled& compiled, const Plan& plan) : done(compiled.program().stages.size()), plan_(plan) {
    live_[0] = plan.workspace_bytes * compiled.workload().threads;
  }

  void allocate(const Buffer& buffer, conv::Rows rows) override {
    for (int row = rows.begin; row < rows.end; ++row) {
      const std::size_t begin = plan_.row_offsets[row];
      expect_free(begin, buffer.row_bytes);
      live_[begin] = begin + buffer.row_bytes;
    }
  }
  void step(const Step& step) override {
    EXPECT_EQ(std::exchange(done[step.stage], step.rows.end), step.rows.begin);
    if (const std::size_t bytes = plan_.stages[step.stage].read_bytes; bytes > 0)
      expect_free(plan_.read_offsets.at(reads_++), bytes);
  }
  void release(const Buffer& /*buffer*/, conv::Rows rows) override {
    for (int row = rows.begin; row < rows.end; ++row) ASSERT_EQ(live_.erase(plan_.row_offsets[row]), 1U);
  }

  std::size_t live_blocks() const { return live_.size(); }

  std::vector<int> done;

 private:
  void expect_free(std::size_t begin, std::size_t bytes) const {
    const auto after = live_.lower_bound(begin);
    ASSERT_LE(begin + bytes, after != live_.end() ? after->first : plan_.arena_bytes);
    ASSERT_LE(std::prev(after)->second, begin);
    ASSERT_EQ(begin % 64, 0U);
  }

  const Plan& plan_;
  std::size_t reads_ = 0;
  std::map<std::size_t, std::size_t> live_;
};

// The example that opens plan/schedule.h.
TEST(Schedule, RunsTheLastStageThatCanAndReleasesBehindItsWindow) {
  class Narrator final : public ScheduleObserver {
   public:
    void allocate(const Buffer& /*buffer*/, conv::Rows /*rows*/) override {}
    void step(const Step& step) override { story += format("{}{} ", "PAB"[step.stage], step.rows.begin); }
    void release(const Buffer& buffer, conv::Rows rows) override {
      const char name = "PAB"[buffer.first_row / buffer.rows];
      if (name != 'B') story += format("(-{}{}) ", name, rows.begin - buffer.first_row);
    }

    std::string story;
  } narrator;

  program::Program chain;
  const auto image = [&] { return conv::View::whole(chain.buffers.add({.rows = 8}), 1, 8, 1, 1); };
  chain.stages.push_back({program::FromPicture{.output = image()}});
  for (int layer = 0; layer < 2; ++layer) {
    chain.stages.push_back({program::Conv{{*chain.stages.back().output(), image(), {1, 1, 3, 3}, {.pad = 1}}}});
  }
  const Dataflow flow(chain);
  Scheduler(flow).simulate(std::vector<StagePlan>(3), narrator);
  const std::string_view start = "P0 P1 A0 P2 A1 (-P0) B0 P3 A2 (-P1) B1 (-A0) P4 A3 (-P2) B2 (-A1) ";
  EXPECT_EQ(narrator.story.substr(0, start.size()), start);
}

TEST(Schedule, AChainOfWindowsHoldsTwoRowsForEachLayer) {
  Network net;
  graph::TensorId last = net.input;
  constexpr int kLayers = 6;
  for (int i = 0; i < kLayers; ++i) last = net.convolve(last, 3);
  const Compiled compiled = net.lowered(last);
  const Plan plan = planner_for(compiled).make({0, 0});
  // The layer that is running has a third row of input, and one of output.
  EXPECT_EQ(
      (peak_live_bytes(compiled.workload(), Scheduler(compiled.workload().flow), plan.stages) - plan.workspace_bytes) /
          kRowBytes,
      2 * kLayers + 2);
}

TEST(Schedule, NoPlanOverlapsRowsComputesOneTwiceOrKeepsOneTooLong) {
  for (const int threads : {1, 3}) {
    const Compiled compiled = make_u_net(threads);
    const Planner planner = planner_for(compiled);
    for (int level = 0; level < kBandLevels; ++level) {
      for (const int upgrades : {0, planner.upgrade_count()}) {
        const Plan plan = planner.make({level, upgrades});
        Auditor auditor(compiled, plan);
        Scheduler(compiled.workload().flow).simulate(plan.stages, auditor);
        for (std::size_t i = 0; i < compiled.program().stages.size(); ++i)
          EXPECT_EQ(auditor.done[i], compiled.workload().flow.stages[i].rows());
        EXPECT_EQ(auditor.live_blocks(), 2U) << "the workspaces and the output";
        EXPECT_LE(plan.arena_bytes,
                  peak_live_bytes(compiled.workload(), Scheduler(compiled.workload().flow), plan.stages) * 5 / 4);
      }
    }
  }
}

TEST(Schedule, MeasuringAPlanGivesTheSizesOfMakingIt) {
  const Compiled compiled = make_u_net(2);
  const Scheduler scheduler(compiled.workload().flow);
  for (int level = 0; level < kBandLevels; ++level) {
    std::vector<StagePlan> stages = planner_for(compiled).make({level, 0}).stages;
    for (std::size_t stage = 0; stage < stages.size(); stage += 3) stages[stage].read_bytes = stage * 4096;
    const Plan plan = make_plan(compiled.workload(), scheduler, stages);
    const PlanSize size = measure_plan(compiled.workload(), scheduler, stages);
    EXPECT_EQ(size.arena_bytes, plan.arena_bytes);
    EXPECT_EQ(size.bookkeeping_bytes, plan.bookkeeping_bytes());
  }
}

TEST(Placement, TakesTheSmallestGapAndMergesNeighbours) {
  Placement placement;
  for (const std::size_t bytes : {300, 10, 100, 10, 50}) placement.allocate(bytes);
  placement.release(0, 300);
  placement.release(310, 100);
  EXPECT_EQ(placement.allocate(80), 310U);
  placement.release(310, 80);
  placement.release(300, 10);
  EXPECT_EQ(placement.allocate(410), 0U);
  placement.release(420, 50);
  EXPECT_EQ(placement.allocate(60), 420U);
  EXPECT_EQ(placement.extent(), 480U);
}

TEST(Planner, TheSmallestPlanIsTheLimit) {
  const Compiled compiled = make_u_net();
  const Planner planner = planner_for(compiled);
  const Option smallest = planner.smallest();
  EXPECT_EQ(smallest.bytes(), planner.frontier().front().bytes());
  EXPECT_TRUE(planner.best_within(smallest.bytes(), 0));
  EXPECT_FALSE(planner.best_within(smallest.bytes() - 1, 0));
  EXPECT_LT(smallest.arena_bytes, planner.option_at({kBandLevels, 0}).arena_bytes / 10);
}

TEST(Planner, WhatItChoosesFitsAndMoreMemoryBuysSpeed) {
  const Compiled compiled = make_u_net(2);
  const Planner planner = planner_for(compiled);
  const std::vector<Option> frontier = planner.frontier();
  ASSERT_GT(frontier.size(), 3U);
  for (const Option& best : frontier) {
    const Option chosen = planner.best_within(best.bytes(), 0).value();
    const Plan plan = planner.make(chosen.dials);
    std::size_t bytes = plan.arena_bytes + plan.bookkeeping_bytes();
    for (const program::WeightSpec& spec : compiled.workload().weights_of(plan.stages))
      bytes += program::block_bytes(compiled.program().graph, spec);
    EXPECT_EQ(bytes, chosen.bytes());
    EXPECT_LE(bytes, best.bytes());
    EXPECT_LE(plan.time_ns, frontier.front().time_ns * 1.0001);
  }
  EXPECT_DOUBLE_EQ(planner.best_within(SIZE_MAX, 0)->time_ns, frontier.back().time_ns);
  const Option frugal = planner.best_within(SIZE_MAX, 0.03).value();
  EXPECT_LE(frugal.time_ns, frontier.back().time_ns * 1.03);
  EXPECT_LT(frugal.bytes(), frontier.back().bytes());
}

// Wide layers on a small image, as at the bottom of a detector.
Compiled make_deep_net() {
  Network net;
  graph::TensorId last = net.convolve(net.input, 1, 4);
  for (int layer = 0; layer < 12; ++layer) last = net.convolve(last, 3);
  return net.lowered(last, 2);
}

TEST(Planner, StreamsOnlyWhenNoResidentPlanFitsOrComesNear) {
  const Compiled compiled = make_deep_net();
  const Planner planner = planner_for(compiled, true, true);
  const Option resident = planner.smallest_resident();
  const Option smallest = planner.smallest();
  ASSERT_LT(smallest.bytes(), resident.bytes());
  EXPECT_EQ(smallest.bytes(), planner.frontier().front().bytes());
  EXPECT_FALSE(planner.best_within(smallest.bytes() - 1, 0));
  EXPECT_FALSE(planner.best_within(SIZE_MAX, 0.03).value().dials.streams);
  for (std::size_t bytes = smallest.bytes(); bytes < 2 * resident.bytes(); bytes += resident.bytes() / 16) {
    const Option chosen = planner.best_within(bytes, 0).value();
    EXPECT_LE(chosen.bytes(), bytes);
    if (const std::optional<Option> kept = planner.best_resident_within(bytes, 0)) {
      EXPECT_TRUE(chosen.dials == kept->dials || chosen.time_ns * Planner::kStreamingGain < kept->time_ns);
    }
    EXPECT_EQ(planner.option_at(chosen.dials).bytes(), chosen.bytes());

    const Plan plan = planner.make(chosen.dials);
    Auditor auditor(compiled, plan);
    Scheduler(compiled.workload().flow).simulate(plan.stages, auditor);
    std::size_t kept_bytes = 0;
    for (std::size_t i = 0; i < plan.stages.size(); ++i) {
      for (const program::WeightSpec& spec : compiled.workload().methods[i][plan.stages[i].method].weights)
        kept_bytes += plan.stages[i].read_bytes == 0 ? program::block_bytes(compiled.program().graph, spec) : 0;
    }
    EXPECT_EQ(chosen.weight_bytes, kept_bytes);
  }
}

TEST(Planner, ALayerThatStreamsGetsTallerBands) {
  const Compiled compiled = make_deep_net();
  const Planner planner = planner_for(compiled, false, true);
  ASSERT_EQ(byte_price_ns(4, true), byte_price_ns(1, false));
  EXPECT_LT(planner.make({4, 0, true}).steps.size(), planner.make({1, 0, false}).steps.size());
}

TEST(Planner, UsesOnlyWeightsThatAreOnOffer) {
  const Compiled compiled = make_u_net();
  EXPECT_EQ(planner_for(compiled).upgrade_count(), 3) << "the 3 x 3 layers of stride 1";
  EXPECT_EQ(planner_for(compiled, false).upgrade_count(), 0);
}

}  // namespace
}  // namespace thimble::plan
