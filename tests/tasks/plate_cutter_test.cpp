// Plates that are turned, many or large, from a picture to the built-in reader.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "media/picture.h"
#include "support/corpus.h"
#include "support/pixels.h"
#include "tasks/plates/plates.h"

namespace thimble::testing {
namespace {

using vision::Box;
using vision::Quad;
using vision::Size;

// Of examples/car.jpg.
constexpr const char* kRegistration = "C2874HY";
constexpr Box kPlate{405, 474, 555, 506};
constexpr Point kMiddle{480, 490};

constexpr Size kViewSize{640, 480};

Quad turned_about_the_plate(Quad quad, float degrees) {
  const float cos = std::cos(degrees * std::numbers::pi_v<float> / 180);
  const float sin = std::sin(degrees * std::numbers::pi_v<float> / 180);
  for (Point& corner : quad) {
    const Point from{corner.x - kMiddle.x, corner.y - kMiddle.y};
    corner = {kMiddle.x + from.x * cos - from.y * sin, kMiddle.y + from.x * sin + from.y * cos};
  }
  return quad;
}

// The example's car, as a tilted camera sees it.
struct TiltedView {
  explicit TiltedView(float degrees) {
    const media::Picture car(source_path("examples/car.jpg"));
    const Box seen{kMiddle.x - 320, kMiddle.y - 300, kMiddle.x + 320, kMiddle.y + 180};
    tasks::PlateCutter camera({kViewSize});
    camera.add({seen, turned_about_the_plate(vision::corners_of(seen), -degrees)}, car.size());
    camera.cut(*car.full_rows(""));
    vision::ViewRows rows(camera.crop(0, camera.corners(0)));
    pixels = all_rows(rows);
    plate = turned_about_the_plate(vision::corners_of(kPlate), degrees);
    for (Point& corner : plate) corner = {corner.x - seen.x1, corner.y - seen.y1};
  }

  PixelView view() const { return rgb_view(pixels, kViewSize); }

  Bytes pixels;
  Quad plate;
};

tasks::PlateNetworks built_in_pair() {
  return tasks::load_plate_networks(source_path("models/plate-detector.onnx"), source_path("models/plate-reader.onnx"));
}

TEST(TiltedPlate, IsFoundAndReadByTheDetectorsCorners) {
  tasks::PlateTask task(tasks::Context({.threads = 1}), built_in_pair());
  for (const float degrees : {-28.0F, 12.0F, 28.0F}) {
    const TiltedView tilted(degrees);
    const std::span<const tasks::Sighting> plates = task.find(tilted.view());
    ASSERT_EQ(plates.size(), 1) << degrees;
    EXPECT_EQ(plates[0].reading.text, kRegistration) << degrees;
    for (int i = 0; i < 4; ++i) {
      const KeyPoint corner = task.detect_task().shapes().key_point(0, i);
      EXPECT_LT(std::hypot(corner.x - tilted.plate[i].x, corner.y - tilted.plate[i].y), 12) << degrees << ", " << i;
    }
  }
}

TEST(TiltedPlate, IsReadFromItsBoxAlone) {
  tasks::TextTask reader(tasks::Context({.threads = 1}), built_in_pair().reader, {});
  tasks::PlateCutter cutter(reader.crop_style());
  for (const float degrees : {-28.0F, 0.0F, 12.0F, 28.0F}) {
    const TiltedView tilted(degrees);
    cutter.begin_pass();
    ASSERT_TRUE(cutter.add({vision::box_around(tilted.plate)}, kViewSize));
    vision::ViewRows rows(tilted.view());
    cutter.cut(rows);
    EXPECT_EQ(reader.read(cutter.crop(0, cutter.corners(0))).text, kRegistration) << degrees;
  }
}

TEST(TiltedPlate, TheReaderSaysWhereTheCornersAre) {
  tasks::TextTask reader(tasks::Context({.threads = 1}), built_in_pair().reader, {});
  tasks::PlateCutter cutter(reader.crop_style());
  const TiltedView tilted(15);
  const vision::Perspective on_plate(tilted.plate);
  const Quad astray{on_plate(0.1F, 0), on_plate(1.2F, -0.25F), on_plate(1.2F, 1), on_plate(0.1F, 1.25F)};
  cutter.add({vision::box_around(astray), astray}, kViewSize);
  vision::ViewRows rows(tilted.view());
  cutter.cut(rows);
  reader.read(cutter.crop(0, astray));
  const std::span<const float> shifts = reader.corner_shifts();
  ASSERT_EQ(shifts.size(), 8);
  const Quad square = vision::corners_of({0, 0, 1, 1});
  for (std::size_t i = 0; i < 4; ++i) {
    const Point found = vision::Perspective(astray)(square[i].x + shifts[2 * i], square[i].y + shifts[2 * i + 1]);
    EXPECT_LT(std::hypot(found.x - tilted.plate[i].x, found.y - tilted.plate[i].y), 9) << i;
  }
}

TEST(UnreadPlate, KeepsOnlyAPartOfItsScore) {
  TiltedView smeared(0);
  // Every character is covered by a dark bar.
  for (int y = 288; y < 312; ++y) {
    for (int x = 262; x < 392; ++x)
      std::fill_n(smeared.pixels.begin() + std::ptrdiff_t{3} * (y * kViewSize.width + x), 3, x % 16 < 10 ? 40 : 230);
  }
  tasks::PlateTask task(tasks::Context({.threads = 1}), built_in_pair());
  const float detectors_score = task.detect_task().find(smeared.view(), 0.01F)[0].score;
  const std::span<const tasks::Sighting> plates = task.find(smeared.view(), 0.01F);
  ASSERT_FALSE(plates.empty());
  EXPECT_FLOAT_EQ(plates[0].score, detectors_score * 0.27F);
  EXPECT_TRUE(task.find(smeared.view(), detectors_score / 2).empty());
}

TEST(PlateCutter, APassHoldsManySmallPlatesOrAFewLargeOnes) {
  tasks::PlateCutter cutter({{128, 48}, {0.05F, 0.08F}});
  const std::size_t bytes = cutter.memory_bytes();
  const auto room_for = [&](const Box& box) {
    cutter.begin_pass();
    std::size_t count = 0;
    while (cutter.add({box}, {30000, 30000})) ++count;
    return count;
  };
  EXPECT_EQ(room_for({100, 100, 200, 130}), tasks::PlateCutter::kMostPlates);
  EXPECT_EQ(room_for({0, 0, 30000, 30000}), 1);
  EXPECT_EQ(cutter.memory_bytes(), bytes);
}

}  // namespace
}  // namespace thimble::testing
