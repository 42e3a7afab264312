// YUV to RGB in fixed point, for the frames of a video and for a caller's pixels alike.
//
// A standard such as BT.601 fixes only the shares of red and of blue in luma, r and b. With Y scaled to [0, 255], and
// U and V to [-127.5, 127.5]:
//   R = Y + 2 (1 - r) V        B = Y + 2 (1 - b) U        G = (Y - r R - b B) / (1 - r - b)
// In limited range, 8-bit Y runs from 16 to 235 and U and V from 16 to 240, and each further bit doubles those.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "thimble/pixels.h"

namespace thimble::vision {

// The shares of red and of blue in luma.
using LumaWeights = std::array<double, 2>;
inline constexpr LumaWeights kBt601 = {0.299, 0.114};

class YuvMatrix {
 public:
  // From samples of 8 to 16 `bits` to 8-bit RGB.
  constexpr YuvMatrix(LumaWeights weights, int bits, bool is_full_range) {
    const auto [red, blue] = weights;
    const double green = 1 - red - blue;
    const int unit = 1 << (bits - 8);
    const int top = (1 << bits) - 1;
    const double chroma = 255.0 / (is_full_range ? top : kLimitedChromaSteps * unit);
    black_ = is_full_range ? 0 : kLimitedBlack * unit;
    neutral_ = kNeutralChroma * unit;
    luma_ = fixed(255.0 / (is_full_range ? top : kLimitedLumaSteps * unit));
    red_from_v_ = fixed(chroma * 2 * (1 - red));
    green_from_u_ = fixed(chroma * 2 * (1 - blue) * blue / green);
    green_from_v_ = fixed(chroma * 2 * (1 - red) * red / green);
    blue_from_u_ = fixed(chroma * 2 * (1 - blue));
  }

  void convert(int y, int u, int v, std::uint8_t* rgb) const {
    const int grey = (y - black_) * luma_ + kOne / 2;
    u -= neutral_;
    v -= neutral_;
    rgb[0] = to_byte(grey + v * red_from_v_);
    rgb[1] = to_byte(grey - u * green_from_u_ - v * green_from_v_);
    rgb[2] = to_byte(grey + u * blue_from_u_);
  }

 private:
  static constexpr int kFractionBits = 20;
  static constexpr int kOne = 1 << kFractionBits;
  static constexpr int kLimitedBlack = 16;
  static constexpr int kLimitedLumaSteps = 235 - 16;
  static constexpr int kLimitedChromaSteps = 240 - 16;
  static constexpr int kNeutralChroma = 128;

  // Rounds a positive factor. std::lround() is not constexpr.
  static constexpr int fixed(double factor) { return (static_cast<int>(factor * 2 * kOne) + 1) / 2; }
  static std::uint8_t to_byte(int sum) { return static_cast<std::uint8_t>(std::clamp(sum >> kFractionBits, 0, 255)); }

  int black_ = 0;
  int neutral_ = 0;
  int luma_ = 0;
  int red_from_v_ = 0;
  int green_from_u_ = 0;
  int green_from_v_ = 0;
  int blue_from_u_ = 0;
};

constexpr bool is_yuv(PixelFormat format) {
  return format == PixelFormat::nv12 || format == PixelFormat::i420 || format == PixelFormat::yuyv;
}

// Throws, naming the field, if the sides or the stride of a YUV view leave it unclear where its chroma lies.
void check_yuv_layout(const PixelView& view);

// Writes row `y` of a YUV view as RGB. The view has passed checked_view().
void convert_yuv_row(const PixelView& view, int y, std::uint8_t* rgb);

}  // namespace thimble::vision
