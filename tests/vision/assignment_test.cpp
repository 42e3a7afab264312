#include "vision/assignment.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

namespace thimble::vision {
namespace {

constexpr int kMostItems = 6;
constexpr float kLimit = 0.7F;

TEST(Assignment, GainsAsMuchAsTheBestOfAllPairings) {
  std::mt19937 random(1);
  Assignment assignment(kMostItems);
  for (int trial = 0; trial < 300; ++trial) {
    const auto rows = static_cast<int>(random() % (kMostItems + 1));
    const auto columns = static_cast<int>(random() % (kMostItems + 1));
    float costs[kMostItems][kMostItems];
    // Few values, so that many tie.
    for (auto& row : costs) std::ranges::generate(row, [&] { return static_cast<float>(random() % 9) / 8; });
    const auto gain = [&](int row, int column) {
      return column >= 0 && column < columns ? std::max(kLimit - costs[row][column], 0.0F) : 0;
    };

    int order[kMostItems];
    std::iota(order, order + kMostItems, 0);
    float best = 0;
    do {
      float sum = 0;
      for (int row = 0; row < rows; ++row) sum += gain(row, order[row]);
      best = std::max(best, sum);
    } while (std::ranges::next_permutation(order).found);

    const std::span<const int> chosen =
        assignment.solve(rows, columns, [&](int row, int column) { return costs[row][column]; }, kLimit);
    std::set<int> taken;
    float sum = 0;
    for (int row = 0; row < rows; ++row) {
      if (chosen[row] == Assignment::kUnpaired) continue;
      ASSERT_TRUE(taken.insert(chosen[row]).second && gain(row, chosen[row]) > 0);
      sum += gain(row, chosen[row]);
    }
    ASSERT_NEAR(sum, best, 1e-5) << trial;
  }
}

}  // namespace
}  // namespace thimble::vision
