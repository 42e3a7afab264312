#include "vision/letterbox.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "support/errors.h"
#include "support/pixels.h"
#include "vision/letterbox_rows.h"

namespace thimble::vision {
namespace {

using testing::all_rows;
using testing::Bytes;
using testing::letterboxed;
using testing::noise;
using testing::rgb_view;

TEST(Letterbox, RoundsAndPadsAsYolo) {
  const struct {
    Size source;
    int side;
    Size resized;
    int top;
    Size rectangle;
  } cases[] = {
      {{1920, 1080}, 640, {640, 360}, 140, {640, 384}},
      {{640, 427}, 640, {640, 427}, 106, {640, 448}},
      {{1280, 721}, 640, {640, 360}, 140, {640, 384}},
      {{1280, 723}, 640, {640, 362}, 139, {640, 384}},
      {{3775, 1571}, 1280, {1280, 533}, 373, {1280, 544}},
      {{12000, 3}, 640, {640, 1}, 319, {640, 32}},
      {{1, 1}, 640, {640, 640}, 0, {640, 640}},
  };
  for (const auto& [source, side, resized, top, rectangle] : cases) {
    SCOPED_TRACE(source.height);
    const Letterbox box = letterbox(source, {side, side}, Fit::centre);
    EXPECT_EQ(box.resized, resized);
    EXPECT_EQ(box.top, top);
    EXPECT_EQ(rectangular_letterbox(source, {side, side}, 32).target, rectangle);
    EXPECT_EQ(rectangular_letterbox(source, {side, side}, 32).resized, resized);
  }
}

TEST(Letterbox, TopLeftTruncates) {
  const Letterbox box = letterbox({1280, 723}, {640, 640}, Fit::top_left);
  EXPECT_EQ(box.resized, (Size{640, 361}));
  EXPECT_EQ(box.top, 0);
}

TEST(Letterbox, CropsAsTorchvision) {
  const Letterbox box = letterbox({500, 375}, {224, 224}, Fit::crop);
  EXPECT_EQ(box.resized, (Size{341, 256}));
  EXPECT_EQ(box.left, -58);
  EXPECT_EQ(box.top, -16);
  EXPECT_ERROR(letterbox({500, 375}, {224, 224}, Fit::crop, 0), "crop fraction");
}

TEST(Letterbox, MapsBackAndClips) {
  const Letterbox box = letterbox({1920, 1080}, {640, 640}, Fit::centre);
  EXPECT_FLOAT_EQ(box.source_x(100), 300);
  EXPECT_FLOAT_EQ(box.source_y(150), 30);
  EXPECT_FLOAT_EQ(box.source_y(100), 0);
  EXPECT_FLOAT_EQ(box.source_y(600), 1080);
  EXPECT_FLOAT_EQ(letterbox({100, 50}, {200, 200}, Fit::stretch).source_y(100), 25);
}

// The hashes are of cv2.resize (OpenCV 4.13) on the same noise.
TEST(LetterboxRows, ResizesExactlyAsOpenCv) {
  const struct {
    Size source;
    Size target;
    std::uint32_t hash;
  } cases[] = {
      {{97, 61}, {64, 40}, 0xF90046C3}, {{128, 64}, {64, 32}, 0x820AD28D}, {{192, 108}, {64, 36}, 0xB1081990},
      {{7, 5}, {64, 46}, 0x143EAA3D},   {{1, 1}, {9, 9}, 0xC37F3C1F},      {{300, 3}, {17, 11}, 0xBC468731},
      {{50, 80}, {50, 33}, 0xB7A88BD1}, {{2, 2}, {3, 3}, 0xC4942F1C},
  };
  LetterboxRows rows;  // One for all, as a detector has.
  for (const auto& [source, target, expected] : cases) {
    const Bytes pixels = noise(source);
    rows.start(rgb_view(pixels, source), letterbox(source, target, Fit::stretch));
    std::uint32_t hash = 0;
    for (const std::uint8_t byte : all_rows(rows)) hash = hash * 31 + byte;
    EXPECT_EQ(hash, expected) << source.width << " x " << source.height;
  }
}

TEST(LetterboxRows, PadsAndCropsTheResizedPicture) {
  for (const Size source : {Size{41, 23}, Size{23, 41}, Size{32, 20}, Size{32, 50}}) {
    for (const Fit fit : {Fit::centre, Fit::top_left, Fit::crop}) {
      const Bytes pixels = noise(source);
      const Letterbox box = letterbox(source, {32, 32}, fit, 1);
      const Bytes resized = letterboxed(pixels, letterbox(source, box.resized, Fit::stretch));
      Bytes expected;
      for (int y = -box.top; y < 32 - box.top; ++y) {
        for (int i = -3 * box.left; i < 3 * (32 - box.left); ++i) {
          const bool is_inside = y >= 0 && y < box.resized.height && i >= 0 && i < 3 * box.resized.width;
          expected.push_back(is_inside ? resized[3 * y * box.resized.width + i] : 114);
        }
      }
      EXPECT_EQ(letterboxed(pixels, box), expected);
    }
  }
}

TEST(LetterboxRows, ReadsEveryFormatAndStride) {
  constexpr Size kSource{19, 13};
  const struct {
    PixelFormat format;
    int red, green, blue;
  } formats[] = {{PixelFormat::rgb, 0, 1, 2},
                 {PixelFormat::bgr, 2, 1, 0},
                 {PixelFormat::rgba, 0, 1, 2},
                 {PixelFormat::bgra, 2, 1, 0},
                 {PixelFormat::grey, 0, 0, 0}};
  for (const auto& [format, red, green, blue] : formats) {
    const int step = bytes_per_pixel(format);
    const int stride = kSource.width * step + 5;
    // The buffer ends with the last pixel, so a sanitizer sees any read past it.
    const Bytes random = noise({100, 100});
    const Bytes stored(random.begin(), random.begin() + stride * kSource.height - 5);
    const PixelView bottom_up{&stored[stride * (kSource.height - 1)], kSource.width, kSource.height, -stride, format};
    Bytes rgb;
    for (int y = 0; y < kSource.height; ++y) {
      for (int x = 0; x < kSource.width; ++x) {
        for (const int channel : {red, green, blue}) rgb.push_back(bottom_up.data[x * step + channel - y * stride]);
      }
    }
    ViewRows plain(bottom_up);
    EXPECT_EQ(all_rows(plain), rgb);
    for (const int side : {8, 19, 40}) {
      const Letterbox box = letterbox(kSource, {side, side}, Fit::centre);
      LetterboxRows rows;
      rows.start(bottom_up, box);
      EXPECT_EQ(all_rows(rows), letterboxed(rgb, box));
    }
  }
}

TEST(LetterboxRows, RefusesImpossibleViews) {
  const std::uint8_t pixel = 0;
  EXPECT_ERROR(checked_view({nullptr, 1, 1}), "null");
  EXPECT_ERROR(checked_view({&pixel, 0, 1}), "0 x 1");
  EXPECT_ERROR(checked_view({&pixel, 4, 2, 11}), "stride is 11 bytes");
  EXPECT_ERROR(checked_view({&pixel, 4, 2, -11}), "stride is -11 bytes");
}

}  // namespace
}  // namespace thimble::vision
