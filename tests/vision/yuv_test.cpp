#include "vision/yuv.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>

#include "support/errors.h"
#include "support/guarded.h"
#include "support/pixels.h"
#include "vision/letterbox_rows.h"

namespace thimble::vision {
namespace {

using testing::all_rows;
using testing::Bytes;
using testing::Guarded;

constexpr PixelFormat kYuvFormats[] = {PixelFormat::nv12, PixelFormat::i420, PixelFormat::yuyv};

Bytes as_rgb(const PixelView& view) {
  ViewRows rows(view);
  return all_rows(rows);
}

// A picture of random samples, stored by V4L2's rules. It ends at an inaccessible page.
class YuvPicture {
 public:
  YuvPicture(PixelFormat format, Size size, int padding_bytes)
      : stride_(size.width * bytes_per_pixel(format) + padding_bytes),
        bytes_(stride_ * (format == PixelFormat::yuyv ? size.height : size.height * 3 / 2)),
        view_{bytes_.data(), size.width, size.height, padding_bytes == 0 ? 0 : stride_, format} {
    testing::Random random(size.width);
    for (std::uint8_t& byte : bytes_) byte = static_cast<std::uint8_t>(random.between(0, 255));
  }

  const PixelView& view() const { return view_; }

  Bytes expected_rgb() const {
    const YuvMatrix matrix(kBt601, 8, false);
    const int luma_bytes = stride_ * view_.height;
    Bytes rgb(std::size_t{3} * view_.width * view_.height);
    for (int y = 0; y < view_.height; ++y) {
      for (int x = 0; x < view_.width; ++x) {
        const auto convert = [&](int luma, int u, int v) {
          matrix.convert(bytes_[luma], bytes_[u], bytes_[v], &rgb[3 * (y * view_.width + x)]);
        };
        if (view_.format == PixelFormat::yuyv) {
          const int pair = y * stride_ + x / 2 * 4;
          convert(pair + x % 2 * 2, pair + 1, pair + 3);
        } else if (view_.format == PixelFormat::nv12) {
          const int u = luma_bytes + y / 2 * stride_ + x / 2 * 2;
          convert(y * stride_ + x, u, u + 1);
        } else {
          const int u = luma_bytes + y / 2 * stride_ / 2 + x / 2;
          convert(y * stride_ + x, u, u + luma_bytes / 4);
        }
      }
    }
    return rgb;
  }

 private:
  int stride_;
  Guarded<std::uint8_t> bytes_;
  PixelView view_;
};

TEST(YuvMatrix, RoundsTheFormulaOfBt601) {
  const YuvMatrix matrix(kBt601, 8, false);
  for (int y = 0; y <= 255; y += 5) {
    for (int u = 0; u <= 255; u += 15) {
      for (int v = 0; v <= 255; v += 15) {
        const double luma = (y - 16) * 255.0 / 219;
        const double red = luma + 1.402 * (v - 128) * 255 / 224;
        const double blue = luma + 1.772 * (u - 128) * 255 / 224;
        const double exact[] = {red, (luma - 0.299 * red - 0.114 * blue) / 0.587, blue};
        std::uint8_t rgb[3];
        matrix.convert(y, u, v, rgb);
        for (int c = 0; c < 3; ++c) ASSERT_NEAR(rgb[c], std::clamp(exact[c], 0.0, 255.0), 0.501);
      }
    }
  }
}

// The colours are those of cv2.cvtColor (OpenCV 5.1), whose factors have three decimals, for the same bytes as 4 x 2.
TEST(YuvViews, AgreeWithOpenCv) {
  const Bytes stored{16, 112, 222, 126, 44, 196, 142, 102, 76, 64, 66, 82, 112, 156, 214, 66};
  const struct {
    PixelFormat format;
    Bytes rgb;
  } cases[] = {
      {PixelFormat::nv12,
       {0, 72, 0, 10, 184, 7, 166, 255, 115, 55, 190, 3, 0, 105, 0, 107, 255, 105, 73, 208, 22, 27, 162, 0}},
      {PixelFormat::i420,
       {0, 71, 0, 13, 182, 7, 166, 255, 111, 55, 190, 0, 0, 103, 0, 111, 255, 105, 73, 209, 18, 27, 163, 0}},
      {PixelFormat::yuyv,
       {0, 8, 0, 237, 248, 207, 0, 27, 170, 105, 141, 255, 0, 132, 0, 0, 121, 0, 13, 151, 168, 132, 255, 255}},
  };
  for (const auto& [format, expected] : cases) {
    const Bytes rgb = as_rgb({stored.data(), 4, 2, 0, format});
    ASSERT_EQ(rgb.size(), expected.size());
    for (std::size_t i = 0; i < rgb.size(); ++i) EXPECT_NEAR(rgb[i], expected[i], 1) << static_cast<int>(format);
  }
}

TEST(YuvViews, GiveWhatTheirRgbGivesAtAnySizeAndStride) {
  LetterboxRows rows;  // One for all, as a detector has.
  for (const Size size : {Size{2, 2}, Size{18, 14}, Size{46, 6}, Size{6, 40}}) {
    for (const PixelFormat format : kYuvFormats) {
      for (const int padding_bytes : {0, 6}) {
        SCOPED_TRACE(::testing::Message() << size.width << " wide, format " << static_cast<int>(format));
        const YuvPicture picture(format, size, padding_bytes);
        const Bytes rgb = picture.expected_rgb();
        EXPECT_EQ(as_rgb(picture.view()), rgb);
        for (const int side : {7, 18, 40}) {
          for (const Fit fit : {Fit::centre, Fit::crop}) {
            const Letterbox box = letterbox(size, {side, side}, fit);
            rows.start(picture.view(), box);
            EXPECT_EQ(all_rows(rows), testing::letterboxed(rgb, box));
          }
        }
      }
    }
  }
}

TEST(YuvViews, YuyvMayBeBottomUpAndOfOddHeight) {
  constexpr int kRowBytes = 8;
  const YuvPicture picture(PixelFormat::yuyv, {4, 3}, 0);
  const Bytes upright = picture.expected_rgb();
  ViewRows flipped({picture.view().data + 2 * kRowBytes, 4, 3, -kRowBytes, PixelFormat::yuyv});
  for (int y = 0; y < 3; ++y) EXPECT_TRUE(std::equal(&upright[12 * y], &upright[12 * y] + 12, flipped.row(2 - y)));
}

TEST(YuvViews, AreChargedForOneRowOfRgb) {
  const std::uint8_t pixel = 0;
  const std::size_t plain = LetterboxRows::memory_bytes(640);
  EXPECT_EQ(LetterboxRows::memory_bytes(640, {&pixel, 1920, 1080, 0, PixelFormat::bgra}), plain);
  for (const PixelFormat format : kYuvFormats) {
    EXPECT_EQ(LetterboxRows::memory_bytes(640, {&pixel, 1920, 1080, 0, format}), plain + 3 * 1920);
    EXPECT_EQ(ViewRows::memory_bytes({&pixel, 1920, 1080, 0, format}), 3 * 1920);
  }
}

TEST(YuvViews, AreRefusedIfTheirChromaIsInDoubt) {
  const std::uint8_t pixel = 0;
  for (const PixelFormat format : kYuvFormats) EXPECT_ERROR(checked_view({&pixel, 5, 4, 0, format}), "even width");
  for (const PixelFormat format : {PixelFormat::nv12, PixelFormat::i420}) {
    EXPECT_ERROR(checked_view({&pixel, 4, 5, 0, format}), "even height");
    EXPECT_ERROR(checked_view({&pixel, 4, 4, -4, format}), "cannot be bottom-up");
    EXPECT_ERROR(checked_view({&pixel, 4, 4, 2, format}), "a row of 4 pixels takes 4");
  }
  EXPECT_ERROR(checked_view({&pixel, 4, 4, 5, PixelFormat::i420}), "needs an even one");
  EXPECT_EQ(checked_view({&pixel, 4, 4, 5, PixelFormat::nv12}).stride_bytes, 5);
  EXPECT_ERROR(checked_view({&pixel, 4, 4, 4, PixelFormat::yuyv}), "a row of 4 pixels takes 8");
}

}  // namespace
}  // namespace thimble::vision
