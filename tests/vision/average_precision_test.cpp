// tests/python/validate_test.py compares with pycocotools on random labels.
#include "vision/average_precision.h"

#include <gtest/gtest.h>

namespace thimble::vision {
namespace {

Detection at(float x, float score, int class_index = 0) { return {class_index, score, x, 0, x + 10, 10}; }
TrueBox true_at(float x, int class_index = 0) { return {{x, 0, x + 10, 10}, class_index}; }

ClassPrecision score(const std::vector<Detection>& predictions, const std::vector<TrueBox>& truth) {
  PrecisionTally tally;
  tally.add_picture(predictions, truth);
  return tally.finish().at(0);
}

TEST(AveragePrecision, IsTheMeanOfTheBestPrecisionAtEachRecall) {
  const ClassPrecision result = score({at(0, 0.9F), at(0, 0.8F), at(50, 0.7F)}, {true_at(0), true_at(50)});
  EXPECT_EQ(result.instances, 2U);
  EXPECT_NEAR(result.over_all, (51 + 50 * 2.0 / 3) / 101, 1e-12);
  // An overlap of 2/3 passes four of the ten thresholds.
  const ClassPrecision shifted = score({at(2, 0.9F)}, {true_at(0)});
  EXPECT_EQ(shifted.at_half, 1);
  EXPECT_NEAR(shifted.over_all, 0.4, 1e-12);
  EXPECT_EQ(score({at(0, 0.9F, 1)}, {true_at(0)}).at_half, 0);
}

TEST(AveragePrecision, PredictionsInACrowdAreNeitherRightNorWrong) {
  const TrueBox crowd{{100, 0, 200, 10}, 0, true};
  EXPECT_EQ(score({at(100, 0.9F), at(150, 0.8F), at(0, 0.7F)}, {crowd, true_at(0)}).over_all, 1);
}

TEST(AveragePrecision, OnlyTheBestHundredOfAClassCount) {
  std::vector<Detection> predictions(99, at(500, 0.9F));
  predictions.push_back(at(500, 0.9F, 1));
  predictions.push_back(at(0, 0.1F));
  EXPECT_NEAR(score(predictions, {true_at(0)}).at_half, 0.01, 1e-12);
  predictions[99].class_index = 0;
  EXPECT_EQ(score(predictions, {true_at(0)}).at_half, 0);
}

}  // namespace
}  // namespace thimble::vision
