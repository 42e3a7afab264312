#include "vision/nms.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <random>
#include <vector>

namespace thimble::vision {
namespace {

std::vector<int> survivors(const std::vector<Candidate>& boxes, const NmsOptions& options) {
  CandidateList list(boxes.size());
  for (const Candidate& box : boxes) list.add(box);
  std::vector<int> predictions;
  for (const Candidate& box : suppress(list, options)) predictions.push_back(box.prediction);
  return predictions;
}

TEST(Nms, ASuppressedBoxSuppressesNothing) {
  const std::vector<Candidate> chain = {
      {{6, 0, 16, 10}, 0.7F, 0, 2}, {{0, 0, 10, 10}, 0.9F, 0, 0}, {{3, 0, 13, 10}, 0.8F, 0, 1}};
  EXPECT_EQ(survivors(chain, {}), (std::vector{0, 2}));
  EXPECT_EQ(survivors(chain, {.max_detections = 1}), (std::vector{0}));
  EXPECT_EQ(survivors(chain, {.iou_threshold = 1}), (std::vector{0, 1, 2}));
}

TEST(Nms, ClassesAreApartUnlessAskedOtherwise) {
  const std::vector<Candidate> twins = {{{0, 0, 10, 10}, 0.5F, 1, 1}, {{0, 0, 10, 10}, 0.5F, 2, 0}};
  EXPECT_EQ(survivors(twins, {}), (std::vector{0, 1}));
  EXPECT_EQ(survivors(twins, {.across_classes = true}), (std::vector{0}));
}

TEST(Nms, AnOverlapEqualToTheThresholdStays) {
  const std::vector<Candidate> half = {{{0, 0, 10, 10}, 0.9F, 0, 0}, {{0, 0, 10, 5}, 0.8F, 0, 1}};
  EXPECT_EQ(survivors(half, {.iou_threshold = 0.5F}), (std::vector{0, 1}));
  EXPECT_EQ(survivors(half, {.iou_threshold = 0.499F}), (std::vector{0}));
}

TEST(Nms, EmptyAndInvertedBoxesOverlapNothing) {
  EXPECT_EQ(intersection_over_union({5, 5, 5, 5}, {5, 5, 5, 5}), 0);
  EXPECT_EQ(intersection_over_union({0, 0, 10, 10}, {8, 8, 2, 2}), 0);
}

TEST(CandidateList, IgnoresWhatIsNotFinite) {
  CandidateList list(4);
  list.add({{0, 0, 1, 1}, std::numeric_limits<float>::quiet_NaN()});
  list.add({{0, 0, std::numeric_limits<float>::infinity(), 1}, 0.5F});
  EXPECT_EQ(list.size(), 0U);
}

TEST(CandidateList, KeepsTheBestInAnyOrderOfArrivalWithoutMoving) {
  std::mt19937 random(7);
  std::vector<Candidate> all;
  all.reserve(500);
  for (int i = 0; i < 500; ++i) all.push_back({{0, 0, 1, 1}, static_cast<float>(random() % 20) / 20, i % 2, i / 2});
  std::vector<Candidate> best = all;
  std::ranges::sort(best, is_better);
  best.resize(60);

  CandidateList list(best.size());
  const Candidate* storage = list.sorted().data();
  for (int round = 0; round < 20; ++round) {
    std::ranges::shuffle(all, random);
    list.clear();
    for (const Candidate& candidate : all) list.add(candidate);
    EXPECT_TRUE(std::ranges::equal(list.sorted(), best));
    EXPECT_EQ(list.sorted().data(), storage);
  }
}

}  // namespace
}  // namespace thimble::vision
