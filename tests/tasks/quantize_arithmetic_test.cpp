// tests/python/quantize_test.py tests whole files.
#include <gtest/gtest.h>

#include <cmath>

#include "ops/evaluate.h"
#include "support/test_graph.h"
#include "tasks/quantize/error_feedback.h"
#include "tasks/quantize/moments.h"
#include "tasks/quantize/probe.h"

namespace thimble::testing {
namespace {

using namespace tasks::quantizer;

std::vector<std::int8_t> rounded(const ErrorFeedback& feedback, const Floats& weights, int top = 127) {
  std::vector<std::int8_t> levels(weights.size());
  feedback.round(weights, top, levels);
  return levels;
}

TEST(ErrorFeedback, UnrelatedInputsRoundToTheNearestLevelWithinTheTop) {
  const Floats covariance{4, 0, 0, 0, 0, 0, 0, 0, 9};
  EXPECT_EQ(rounded({covariance, 3, 0, 0.01F}, {1.6F, -0.7F, -80}, 63), (std::vector<std::int8_t>{2, -1, -63}));
}

TEST(ErrorFeedback, EqualInputsKeepTheirSum) {
  EXPECT_EQ(rounded({Floats{1, 1, 1, 1}, 2, 0, 0.01F}, {0.4F, 0.4F}), (std::vector<std::int8_t>{1, 0}));
}

TEST(ErrorFeedback, AnInputThatIsHalfNoiseGetsHalfItsWeight) {
  EXPECT_EQ(rounded({Floats{1}, 1, 1, 0}, {100}), std::vector<std::int8_t>{50});
}

TEST(ErrorFeedback, RelatedInputsLoseFarLessThanByRoundingAlone) {
  // Neighbours are related, as pixels are. The size is no multiple of a panel.
  constexpr int kSize = 53;
  Floats covariance(std::size_t{kSize} * kSize);
  for (int i = 0; i < kSize * kSize; ++i) covariance[i] = std::pow(0.95F, std::abs(i / kSize - i % kSize));
  const ErrorFeedback feedback(covariance, kSize, 0, 0.001F);
  Dice dice(1);
  double with_feedback = 0;
  double without = 0;
  for (int filter = 0; filter < 20; ++filter) {
    const Floats weights = as_floats(dice.tensor({kSize}, 100));
    const std::vector<std::int8_t> levels = rounded(feedback, weights);
    for (int i = 0; i < kSize * kSize; ++i) {
      const float a = weights[i / kSize];
      const float b = weights[i % kSize];
      with_feedback +=
          covariance[i] * (a - static_cast<float>(levels[i / kSize])) * (b - static_cast<float>(levels[i % kSize]));
      without += covariance[i] * (a - std::round(a)) * (b - std::round(b));
    }
  }
  EXPECT_LT(with_feedback, without / 4);
}

// The moments of a layer's inputs give the mean and the variance of each filter's result.
TEST(Moments, PredictTheResultsOfAConvolution) {
  Dice dice(2);
  TestGraph test;
  const graph::Shape shape{2, 20, 9, 11};
  const ops::Value filters = dice.tensor({4, 10, 3, 2});
  test.output(test.node("Conv", {test.input(shape), test.constant(filters)},
                        {{"group", std::int64_t{2}},
                         {"strides", Integers{2, 1}},
                         {"dilations", Integers{1, 2}},
                         {"pads", Integers{1, 0, 2, 1}}}));
  const Layer layer = find_layers(test.graph, test.graph).at(0);
  ASSERT_EQ(blocks_of(layer).size(), 2U);
  Moments moments(blocks_of(layer)[1]);
  std::vector<double> results;  // Of the last filter.
  for (std::size_t turn = 0; turn < 3; ++turn) {
    Floats input = as_floats(dice.tensor(shape));
    for (float& value : input) value += static_cast<float>(turn + 5);
    moments.add({test.graph, test.graph.nodes[0], layer, 1000, turn}, input);
    const Floats output = as_floats(ops::interpret(test.graph, {floats(shape, input)})[0]);
    for (std::size_t i = 0; i < output.size(); ++i) {
      if (i / (output.size() / 8) % 4 == 3) results.push_back(output[i]);
    }
  }
  ASSERT_EQ(moments.count(), results.size());
  double mean = 0;
  double variance = 0;
  for (const double result : results) mean += result / static_cast<double>(results.size());
  for (const double result : results) variance += std::pow(result - mean, 2) / static_cast<double>(results.size());
  const Floats all_weights = as_floats(filters);
  const std::span<const float> weights = std::span(all_weights).last(layer.columns);
  double predicted_mean = 0;
  double predicted_variance = 0;
  for (int a = 0; a < layer.columns; ++a) {
    predicted_mean += weights[a] * moments.mean(a);
    for (int b = 0; b < layer.columns; ++b) predicted_variance += weights[a] * moments.covariance(a, b) * weights[b];
  }
  EXPECT_NEAR(predicted_mean, mean, 1e-3);
  EXPECT_NEAR(predicted_variance / variance, 1, 1e-3);
}

TEST(Moments, BlocksCoverAWideLayerOnce) {
  const Layer layer{.rows = 6, .columns = 2 * kMostBlockColumns + 5, .groups = 2};
  std::vector<int> covered(static_cast<std::size_t>(layer.rows) * layer.columns);
  for (const Block& block : blocks_of(layer)) {
    EXPECT_LE(block.columns, kMostBlockColumns);
    for (int i = 0; i < block.rows * block.columns; ++i)
      ++covered.at((block.first_row + i / block.columns) * layer.columns + block.first_column + i % block.columns);
  }
  EXPECT_EQ(covered, std::vector(covered.size(), 1));
}

TEST(Probe, APassHoldsWhatFitsOrOneItem) {
  constexpr std::size_t kHalf = kBytesPerPass / 2;
  const std::vector<std::size_t> bytes{3 * kHalf, kHalf, kHalf, 1, 3 * kHalf, 1};
  EXPECT_EQ(pass_ends(bytes), (std::vector<std::size_t>{1, 3, 4, 5, 6}));
}

}  // namespace
}  // namespace thimble::testing
