#include "vision/shapes.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numbers>
#include <random>

#include "vision/shape_overlap.h"
#include "vision/stored_shapes.h"
#include "vision/tiles.h"
#include "vision/turned_box.h"

namespace thimble::vision {
namespace {

using Pixels = std::vector<bool>;  // Column by column.

Pixels pixels_of(const PixelRuns& runs, Size size) {
  Pixels pixels(static_cast<std::size_t>(size.width) * size.height);
  for (const auto [begin, end] : runs) std::fill(pixels.begin() + begin, pixels.begin() + end, true);
  return pixels;
}

Pixels pixels_by_rows(const Shapes& shapes, Size size) {
  Pixels pixels(static_cast<std::size_t>(size.width) * size.height);
  for (int y = 0; y < size.height; ++y) {
    shapes.scan_mask_row(0, y, [&](int begin, int end) {
      for (int x = begin; x < end; ++x) pixels[x * size.height + y] = true;
    });
  }
  return pixels;
}

TEST(Masks, RunsRowsPixelsAndOutlinesAgreeAtAnySizeAndFit) {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> real(-1, 1);
  std::size_t inside = 0;
  for (int trial = 0; trial < 60; ++trial) {
    SCOPED_TRACE(trial);
    const Size size{1 + static_cast<int>(random() % 50), 1 + static_cast<int>(random() % 50)};
    std::vector<float> planes(2 * 8 * 6);
    std::ranges::generate(planes, [&] { return real(random); });
    const float coefficients[] = {real(random), real(random)};
    CandidateList candidates(1, 2);
    candidates.add({{8 * real(random), 8 * real(random), 30 + 8 * real(random), 22 + 8 * real(random)}}, coefficients);
    PredictedShapes shapes({Shapes::Kind::mask, 2}, candidates);
    shapes.describe(candidates.sorted(), letterbox(size, {32, 24}, static_cast<Fit>(trial % 4)),
                    {planes.data(), {8, 6}});

    const Mask mask = shapes.stored_mask(0);
    const Pixels expected = pixels_of(runs_of(mask.counts), size);
    for (std::size_t i = 0; i < expected.size(); ++i)
      ASSERT_EQ(shapes.mask(0).contains(static_cast<int>(i / size.height), static_cast<int>(i % size.height)),
                expected[i]);
    EXPECT_EQ(pixels_by_rows(shapes, size), expected);
    EXPECT_EQ(pixels_by_rows(StoredShapes(1, {}, {}, {mask}), size), expected);
    TrueShape outline{{{}}};
    shapes.mask(0).trace_outline([&](Point corner) { outline.polygons[0].push_back(corner); });
    EXPECT_EQ(pixels_of(runs_of(outline, size), size), expected);
    inside += std::ranges::count(expected, true);
  }
  EXPECT_GT(inside, 5000U);
}

TEST(Candidates, KeepTheirExtraFieldsWhileWorseOnesAreDropped) {
  std::mt19937 random(2);
  CandidateList candidates(10, 2);
  for (int i = 0; i < 200; ++i) {
    const auto score = static_cast<float>(random() % 1000);
    const float fields[] = {score, 0, static_cast<float>(i)};
    candidates.add({{}, score, 0, i}, fields, 2);
  }
  for (const Candidate& each : candidates.sorted()) {
    EXPECT_EQ(candidates.extras_of(each)[0], each.score);
    EXPECT_EQ(candidates.extras_of(each)[1], each.prediction);
  }
}

TEST(TurnedBoxes, OverlapByTheirShapeAndNotByHowItIsWritten) {
  const TurnedBox flat{{0, 45, 100, 55}, 0};
  constexpr float kQuarter = std::numbers::pi_v<float> / 2;
  EXPECT_NEAR(gaussian_overlap(flat, {{45, 0, 55, 100}, kQuarter}), 1, 1e-3);
  // Crossed, the coefficient is 2 * 100 * 10 / (100^2 + 10^2).
  EXPECT_NEAR(gaussian_overlap(flat, {flat.upright, kQuarter}), 1 - std::sqrt(1 - 2000.0 / 10100), 1e-4);
  EXPECT_NEAR(corner_overlap(flat.corners(), TurnedBox{flat.upright, kQuarter}.corners()), 0.1045, 1e-3);
}

TEST(Tiles, CoverThePictureWithAnOverlap) {
  for (const int width : {20, 100, 101, 180, 181, 3840}) {
    const TileGrid grid({width, 60}, 100);
    EXPECT_EQ(grid.tile(0).left, 0);
    EXPECT_EQ(grid.tile(grid.count() - 1).left + grid.tile(0).width, width);
    for (int i = 1; i < grid.count(); ++i) EXPECT_LE(grid.tile(i).left - grid.tile(i - 1).left, 80);
  }
}

TEST(Tiles, AFragmentYieldsToAWholeBoxOrJoinsAnother) {
  CandidateList candidates(8);
  candidates.add({{0, 0, 10, 50}, 0.9F, 0, tile_prediction(0, true)});
  candidates.add({{0, 0, 40, 50}, 0.6F, 0, tile_prediction(1, false)});
  candidates.add({{100, 0, 200, 50}, 0.8F, 0, tile_prediction(2, true)});
  candidates.add({{180, 2, 300, 50}, 0.7F, 0, tile_prediction(3, true)});
  const std::span<const Candidate> merged = merge_tiles(candidates, {}, false);
  ASSERT_EQ(merged.size(), 2U);
  EXPECT_EQ(static_cast<Box>(merged[0]), (Box{100, 0, 300, 50}));
  EXPECT_EQ(static_cast<Box>(merged[1]), (Box{0, 0, 40, 50}));
}

}  // namespace
}  // namespace thimble::vision
