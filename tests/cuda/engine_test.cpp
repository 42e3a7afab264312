// The engine interface as the plug-in keeps it, and what only the twin's counts can show of that.
#include <gtest/gtest.h>

#include "cuda/detectors.h"
#include "cuda/generated.h"
#include "cuda/twin.h"
#include "passes/fold.h"
#include "program/lower.h"
#include "support/errors.h"

namespace thimble::testing {
namespace {

namespace twin = cuda::twin;

constexpr int kSide = 64;

class Stripes : public RowSource {
 public:
  int width() const override { return kSide; }
  int height() const override { return kSide; }
  const std::uint8_t* row(int y) override {
    for (std::size_t i = 0; i < row_.size(); ++i) row_[i] = static_cast<std::uint8_t>(i * 7 + y * 31);
    return row_.data();
  }

 private:
  std::array<std::uint8_t, 3 * kSide> row_{};
};

class CudaEngine : public ::testing::Test {
 protected:
  void TearDown() override { twin::controls() = {}; }

  std::unique_ptr<engine::Executable> compile() {
    const graph::Shape shape{1, 3, kSide, kSide};
    const graph::Graph graph = passes::specialise(network->graph, {&shape, 1});
    const inspect::DenseHead head = inspect::find_dense_head(graph).value();
    const program::Normalisation unit{.scale = {1.0F / 255, 1.0F / 255, 1.0F / 255}};
    return gpu->compile(program::lower(graph, &head, {unit, program::Boundary::Result::boxes}));
  }

  std::vector<vision::Candidate> run(engine::Executable& executable, RowSource& picture) {
    vision::CandidateList candidates(rules.most_candidates);
    executable.run({.picture = &picture, .candidates = &candidates, .rules = &rules});
    const std::span<const vision::Candidate> sorted = candidates.sorted();
    return {sorted.begin(), sorted.end()};
  }

  const model::NetworkPtr network = model::make_network("generated", random_yolov5(kSide, 2, 2));
  const std::shared_ptr<engine::Engine> gpu = on_gpu().place_for(network).engine;
  engine::BoxRules rules{.confidence = 0.01F, .most_candidates = 1000};
  Stripes stripes;
};

TEST_F(CudaEngine, HoldsJustWhatItsOptionSaysAndKeepsTheWeightsForTheNext) {
  const std::size_t allocations = twin::counts().allocations;
  std::unique_ptr<engine::Executable> executable = compile();
  EXPECT_EQ(twin::counts().allocations, allocations);
  const plan::Option smallest = executable->smallest();
  EXPECT_FALSE(executable->best_within(smallest.bytes() - 1, 0));
  executable->prepare(executable->best_within(smallest.bytes(), 0).value());
  EXPECT_EQ(twin::counts().allocated_bytes, smallest.bytes());
  EXPECT_EQ(gpu->usage().arena_bytes, smallest.arena_bytes);

  executable = compile();
  EXPECT_EQ(gpu->usage().arena_bytes, 0);
  EXPECT_EQ(twin::counts().allocated_bytes, smallest.weight_bytes);
  const std::size_t uploaded_bytes = twin::counts().uploaded_bytes;
  executable->prepare(smallest);
  EXPECT_EQ(twin::counts().uploaded_bytes - uploaded_bytes, executable->report(smallest).bookkeeping_bytes);
}

TEST_F(CudaEngine, SharesItsWeightsWithOtherEnginesOfTheNetwork) {
  const std::unique_ptr<engine::Executable> first = compile();
  const plan::Option option = first->smallest();
  std::vector<vision::Candidate> expected;
  {
    const std::shared_ptr<engine::Engine> other = on_gpu().place_for(network).engine;
    const std::unique_ptr<engine::Executable> second = other->compile(first->program());
    second->prepare(option);
    expected = run(*second, stripes);
    first->prepare(option);
    EXPECT_EQ(twin::counts().allocated_bytes, option.weight_bytes + 2 * option.arena_bytes);
  }
  EXPECT_EQ(run(*first, stripes), expected);
  EXPECT_EQ(gpu->usage().context_bytes, twin::kContextBytes);
}

TEST_F(CudaEngine, SaysWhenTheDeviceHasNoRoomAndCanThenTryAgain) {
  const std::unique_ptr<engine::Executable> executable = compile();
  twin::controls().memory_bytes = executable->smallest().bytes() - 1;
  EXPECT_ERROR(executable->prepare(executable->smallest()), "cannot allocate");
  EXPECT_EQ(gpu->usage().arena_bytes, 0);
  twin::controls() = {};
  executable->prepare(executable->smallest());
  EXPECT_FALSE(run(*executable, stripes).empty());
}

TEST_F(CudaEngine, FollowsANewConfidenceAfterItHasRecorded) {
  const std::unique_ptr<engine::Executable> executable = compile();
  executable->prepare(executable->smallest());
  run(*executable, stripes);
  std::vector<vision::Candidate> boxes = run(*executable, stripes);
  ASSERT_TRUE(gpu->usage().is_recorded);
  ASSERT_GT(boxes.front().score, boxes.back().score);
  rules.confidence = (boxes.front().score + boxes.back().score) / 2;
  std::erase_if(boxes, [&](const vision::Candidate& box) { return box.score <= rules.confidence; });
  EXPECT_EQ(run(*executable, stripes), boxes);
}

TEST_F(CudaEngine, LetsThePicturesOwnExceptionThrough) {
  struct Interrupted {};
  struct Failing final : Stripes {
    const std::uint8_t* row(int y) override { return y < 5 ? Stripes::row(y) : throw Interrupted(); }
  } failing;
  const std::unique_ptr<engine::Executable> executable = compile();
  executable->prepare(executable->smallest());
  EXPECT_THROW(run(*executable, failing), Interrupted);
  EXPECT_FALSE(run(*executable, stripes).empty());
}

}  // namespace
}  // namespace thimble::testing
