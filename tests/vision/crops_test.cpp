#include "vision/crops.h"

#include <gtest/gtest.h>

#include <vector>

#include "support/pixels.h"

namespace thimble::testing {
namespace {

TEST(Crops, EqualSlicingAndThenResizing) {
  const vision::Size size{97, 61};
  const Bytes pixels = noise(size);
  const std::vector<vision::Region> regions{{0, 0, size},       {90, 55, {7, 6}}, {5, 9, {1, 1}},
                                            {10, 20, {40, 12}}, {3, 2, {80, 24}}, {30, 1, {9, 59}}};
  const vision::Size target{40, 12};
  std::vector<vision::Crop> crops(regions.size());
  for (std::size_t i = 0; i < regions.size(); ++i) crops[i].aim(regions[i], target);
  vision::ViewRows rows(rgb_view(pixels, size));
  vision::cut_crops(rows, crops);
  for (std::size_t i = 0; i < regions.size(); ++i) {
    const auto& [left, top, part] = regions[i];
    vision::LetterboxRows expected;
    const std::ptrdiff_t stride = std::ptrdiff_t{3} * size.width;
    expected.start({&pixels[top * stride + std::ptrdiff_t{3} * left], part.width, part.height, stride},
                   vision::letterbox(part, target, vision::Fit::stretch));
    vision::ViewRows actual(crops[i].view());
    EXPECT_EQ(all_rows(actual), all_rows(expected)) << i;
  }
}

TEST(Crops, RegionsStayInsideThePicture) {
  const vision::Region wide = vision::region_of({10.9F, 5, 110.9F, 25}, {0.2F, 0.1F}, {120, 100});
  EXPECT_EQ(std::pair(wide.left, wide.top), std::pair(0, 3));
  EXPECT_EQ(wide.size, (vision::Size{120, 24}));
  const vision::Region empty = vision::region_of({120, 100, 120, 100}, {}, {120, 100});
  EXPECT_EQ(std::pair(empty.left, empty.top), std::pair(119, 99));
  EXPECT_EQ(empty.size, (vision::Size{1, 1}));
}

}  // namespace
}  // namespace thimble::testing
