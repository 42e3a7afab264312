// From a plate's corners, or from its box alone, to an upright crop.
#include "vision/straighten.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/pixels.h"
#include "vision/roll.h"

namespace thimble::testing {
namespace {

using vision::Box;
using vision::Quad;
using vision::Size;
using vision::StraightCrop;

constexpr float kDegree = std::numbers::pi_v<float> / 180;
constexpr Size kLargestPatch{256, 128};

struct KeptPatch {
  KeptPatch(const Bytes& picture, Size size, const Box& box) : pixels(patch.aim(box, size)) {
    patch.keep_in(pixels);
    vision::ViewRows rows(rgb_view(picture, size));
    vision::cut_patches(rows, {&patch, 1});
  }

  vision::Patch patch{kLargestPatch};
  Bytes pixels;
};

Bytes pixels_of(const StraightCrop& crop) {
  vision::ViewRows rows(crop.view());
  return all_rows(rows);
}

void expect_near(const Quad& actual, const Quad& expected, float pixels) {
  for (int i = 0; i < 4; ++i)
    EXPECT_LE(std::hypot(actual[i].x - expected[i].x, actual[i].y - expected[i].y), pixels) << "corner " << i;
}

// Its rows are turned by `roll` and its sides by `lean`, both in degrees.
Quad turned(Point centre, float width, float height, float roll, float lean) {
  Quad quad = vision::corners_of({-width / 2, -height / 2, width / 2, height / 2});
  for (Point& corner : quad) {
    corner = {centre.x + corner.x * std::cos(roll * kDegree) - corner.y * std::sin(lean * kDegree),
              centre.y + corner.x * std::sin(roll * kDegree) + corner.y * std::cos(lean * kDegree)};
  }
  return quad;
}

bool is_ink(float across, float down) { return down > 0.2F && down < 0.8F && static_cast<int>(across * 15) % 2 == 1; }

// A light plate with seven dark bars, on a noisy ground.
Bytes picture_of(const Quad& plate, Size size) {
  Bytes pixels = noise(size);
  for (std::uint8_t& sample : pixels) sample = 60 + sample / 8;
  const vision::Perspective perspective(plate);
  const auto steps = static_cast<float>(2 * size.width);
  for (int row = 0; row < size.width; ++row) {
    for (int column = 0; column < 2 * size.width; ++column) {
      const float across = static_cast<float>(column) / steps;
      const float down = static_cast<float>(2 * row) / steps;
      const auto [x, y] = perspective(across, down);
      const std::ptrdiff_t pixel = std::ptrdiff_t{size.width} * static_cast<int>(y) + static_cast<int>(x);
      std::fill_n(pixels.begin() + 3 * pixel, 3, is_ink(across, down) ? 20 : 220);
    }
  }
  return pixels;
}

TEST(Quad, CornersInAnyOrderComeOutClockwiseFromTheTopLeft) {
  for (const float roll : {-40.0F, -10.0F, 0.0F, 25.0F, 40.0F}) {
    for (const Quad& quad : {turned({90, 50}, 120, 26, roll, 0), turned({9, 5}, 40, 36, roll, roll)}) {
      std::array order{0, 1, 2, 3};
      for (bool has_more = true; has_more; has_more = std::ranges::next_permutation(order).found)
        expect_near(vision::in_reading_order({quad[order[0]], quad[order[1]], quad[order[2]], quad[order[3]]}), quad,
                    0);
    }
  }
}

TEST(Quad, PointsThatAreNoOutlineOfTheirBoxAreToldApart) {
  const Quad longest = turned({100, 100}, 130, 28, 44, 44);
  EXPECT_TRUE(vision::is_outline_of(longest, vision::box_around(longest)));
  const Box box{0, 0, 100, 30};
  EXPECT_TRUE(vision::is_outline_of({{{2, 3}, {103, -1}, {99, 28}, {1, 33}}}, box));
  EXPECT_FALSE(vision::is_outline_of({}, box));
  EXPECT_FALSE(vision::is_outline_of({{{0, 0}, {100, 0}, {30, 10}, {0, 30}}}, box));
  EXPECT_FALSE(vision::is_outline_of(vision::corners_of({80, 0, 180, 30}), box));
  EXPECT_FALSE(vision::is_outline_of({{{0, 0}, {100, 0}, {100, NAN}, {0, 30}}}, box));
}

TEST(Quad, PerspectiveMeetsTheCornersAndPutsTheMiddleWhereTheDiagonalsCross) {
  const Quad quad{{{10, 0}, {70, 10}, {70, 30}, {10, 40}}};
  const vision::Perspective perspective(quad);
  expect_near(perspective.widened({}), quad, 1e-4F);
  EXPECT_NEAR(perspective(0.5F, 0.5F).x, 50, 1e-4);
  EXPECT_NEAR(perspective(0.5F, 0.5F).y, 20, 1e-4);
}

TEST(Straighten, AnUprightCropAtItsOwnSizeIsThePicture) {
  const Size size{40, 12};
  const Bytes picture = noise(size);
  const Box whole{0, 0, 40, 12};
  const KeptPatch kept(picture, size, whole);
  StraightCrop crop;
  crop.draw(kept.patch, vision::corners_of(whole), {}, size);
  EXPECT_EQ(pixels_of(crop), picture);

  crop.draw(kept.patch, vision::corners_of(whole), {0.1F, 0}, {48, 12});
  const Bytes wider = pixels_of(crop);
  EXPECT_EQ(Bytes(wider.begin(), wider.begin() + 12), Bytes(12, 0));
  EXPECT_TRUE(std::equal(picture.begin(), picture.begin() + 120, wider.begin() + 12));
}

TEST(Straighten, ALargePlateIsAveragedInBoundedMemory) {
  const Size size{1021, 499};
  Bytes stripes(std::size_t{3} * size.width * size.height);
  for (std::size_t i = 0; i < stripes.size(); ++i) stripes[i] = i / 3 % size.width % 2 == 0 ? 0 : 200;
  const Box box{0, 0, 1016, 499};
  const KeptPatch kept(stripes, size, box);
  EXPECT_LE(kept.pixels.size(), StraightCrop::memory_bytes(kLargestPatch));
  StraightCrop crop;
  crop.draw(kept.patch, vision::corners_of(box), {}, {128, 48});
  EXPECT_EQ(pixels_of(crop), Bytes(StraightCrop::memory_bytes({128, 48}), 100));
}

TEST(Straighten, APlateInPerspectiveComesOutSquareOn) {
  for (const float scale : {1.0F, 3.0F}) {
    Quad plate{{{20, 30}, {190, 90}, {180, 130}, {14, 95}}};
    for (Point& corner : plate) corner = {corner.x * scale, corner.y * scale};
    const Size size{static_cast<int>(200 * scale), static_cast<int>(140 * scale)};
    const KeptPatch kept(picture_of(plate, size), size, vision::box_around(plate));
    StraightCrop crop;
    crop.draw(kept.patch, plate, {}, {15, 5});
    for (int y = 0; y < 5; ++y) {
      for (int x = 0; x < 15; ++x)
        EXPECT_EQ(crop.grey_at(x, y), is_ink((x + 0.5F) / 15, (y + 0.5F) / 5) ? 20 : 220) << x << ", " << y;
    }
  }
}

TEST(Straighten, StretchedLevelsDoNotDependOnTheExposure) {
  const Size size{16, 8};
  const Box whole{0, 0, 16, 8};
  const auto stretched = [&](int ink, int ground) {
    Bytes picture(StraightCrop::memory_bytes(size));
    for (std::size_t i = 0; i < picture.size(); ++i) picture[i] = i / 3 % 4 == 0 ? ink : ground;
    std::fill_n(picture.begin(), 3 * size.width, 255);  // The car around it has no say.
    StraightCrop crop;
    crop.draw(KeptPatch(picture, size, whole).patch, vision::corners_of(whole), {}, size);
    crop.stretch_levels();
    return std::pair(crop.grey_at(4, 4), crop.grey_at(5, 4));
  };
  EXPECT_EQ(stretched(10, 40), std::pair(32, 224));
  EXPECT_EQ(stretched(90, 250), std::pair(32, 224));
  EXPECT_EQ(stretched(70, 72), std::pair(116, 140));
}

Quad estimated(const Bytes& picture, Size size, const Box& box) {
  StraightCrop scratch;
  return vision::estimate_corners(KeptPatch(picture, size, box).patch, box, scratch);
}

TEST(Roll, FindsTheCornersOfATurnedPlateFromItsBox) {
  const Size size{200, 170};
  for (const float height : {34.0F, 70.0F}) {
    for (const float roll : {-30.0F, -17.0F, 9.0F, 25.0F}) {
      for (const float lean : {roll, 0.0F}) {
        SCOPED_TRACE(::testing::Message() << height << " high, roll " << roll << ", lean " << lean);
        const Quad plate = turned({100, 85}, 140, height, roll, lean);
        const Quad found = estimated(picture_of(plate, size), size, vision::box_around(plate));
        EXPECT_NEAR(std::atan2(found[1].y - found[0].y, found[1].x - found[0].x) / kDegree, roll, 1.5);
        EXPECT_NEAR(std::atan2(found[0].x - found[3].x, found[3].y - found[0].y) / kDegree, lean, 5);
        expect_near(found, plate, 4 + 0.25F * std::abs(roll));
      }
    }
  }
}

TEST(Roll, KeepsTheBoxOfALevelBlankOrTinyPlate) {
  const Size size{200, 170};
  const Quad plate = turned({100, 85}, 140, 34, 2, 2);
  const Bytes picture = picture_of(plate, size);
  const Box box = vision::box_around(plate);
  expect_near(estimated(picture, size, box), vision::corners_of(box), 0);
  expect_near(estimated(Bytes(picture.size(), 90), size, box), vision::corners_of(box), 0);
  for (const Box& tiny : {Box{50, 50, 53, 52}, Box{200, 170, 200, 170}})
    expect_near(estimated(picture, size, tiny), vision::corners_of(tiny), 0);
}

}  // namespace
}  // namespace thimble::testing
