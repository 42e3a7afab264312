#pragma once

#include <cstddef>
#include <cstdint>

namespace thimble {

/// The order of a pixel's 8-bit samples. Alpha is ignored.
enum class PixelFormat { rgb, bgr, grey, rgba, bgra };

/// A picture in the caller's memory.
struct PixelView {
  const std::uint8_t* data = nullptr;  ///< The top left pixel.
  int width = 0;
  int height = 0;
  std::ptrdiff_t stride_bytes = 0;  ///< From one row to the next; negative for bottom-up pictures, 0 for packed rows.
  PixelFormat format = PixelFormat::rgb;
};

}  // namespace thimble
