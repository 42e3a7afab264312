// Whole pictures as packed RGB bytes, for comparing.
#pragma once

#include <cstdint>
#include <vector>

#include "base/row_source.h"
#include "thimble/pixels.h"
#include "vision/letterbox_rows.h"

namespace thimble::testing {

using Bytes = std::vector<std::uint8_t>;

// The same on every machine, and simple enough to repeat in another language.
inline Bytes noise(vision::Size size) {
  Bytes bytes(std::size_t{3} * size.width * size.height);
  std::uint32_t state = 1;
  for (std::uint8_t& byte : bytes) {
    state = state * 1664525 + 1013904223;
    byte = static_cast<std::uint8_t>(state >> 24);
  }
  return bytes;
}

inline PixelView rgb_view(const Bytes& pixels, vision::Size size) { return {pixels.data(), size.width, size.height}; }

inline Bytes all_rows(RowSource& rows) {
  Bytes pixels;
  for (int y = 0; y < rows.height(); ++y) {
    const std::uint8_t* row = rows.row(y);
    pixels.insert(pixels.end(), row, row + 3 * rows.width());
  }
  return pixels;
}

inline Bytes letterboxed(const Bytes& pixels, const vision::Letterbox& box) {
  vision::LetterboxRows rows;
  rows.start(rgb_view(pixels, box.source), box);
  return all_rows(rows);
}

}  // namespace thimble::testing
