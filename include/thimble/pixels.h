#pragma once

#include <cstddef>
#include <cstdint>

namespace thimble {

/// How a picture's 8-bit samples lie in memory.
///
/// The YUV formats are laid out as V4L2 lays them out. They are taken to be BT.601 in limited range, with Y from 16 to
/// 235, and each pixel takes the U and V that cover it. OpenCV's cvtColor() assumes the same. Their width must be even.
enum class PixelFormat {
  rgb,
  bgr,
  grey,
  rgba,  ///< Alpha is ignored.
  bgra,
  /// A plane of Y, and directly after it half as many rows of U V pairs, with the same stride.
  /// The height must be even, and the stride must not be negative.
  nv12,
  /// A plane of Y, and directly after it one of U and one of V, each with half as many rows and half the stride.
  /// The height and the stride must be even, and the stride must not be negative. V4L2 calls it YUV420.
  i420,
  /// Y U Y V for each pair of pixels. Also known as YUY2.
  yuyv,
};

/// A picture in the caller's memory.
struct PixelView {
  const std::uint8_t* data = nullptr;  ///< The top left pixel.
  int width = 0;
  int height = 0;
  /// From one row to the next, in the first plane; negative for bottom-up pictures, 0 for packed rows.
  std::ptrdiff_t stride_bytes = 0;
  PixelFormat format = PixelFormat::rgb;
};

}  // namespace thimble
