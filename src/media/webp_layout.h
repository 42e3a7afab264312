// Where a WebP's picture lies, or the first of an animation, and what codecs/webp.h takes for it. It needs no libwebp.
#pragma once

#include <cstddef>
#include <cstdint>

#include "media/byte_source.h"
#include "media/picture_header.h"

namespace thimble::media {

struct WebpLayout {
  // A band is decoded with so many more rows at each end, because chroma is interpolated between rows.
  static constexpr int kOverlapRows = 2;

  vision::Size canvas;
  Orientation orientation;
  // The coded picture. Only an animation's can be smaller than the canvas.
  int left = 0;
  int top = 0;
  vision::Size size;
  bool is_lossless = false;
  // Its chunk, with the header. A lossy picture's alpha is in another, and so is never decoded.
  std::uint64_t chunk_offset = 0;
  std::size_t chunk_bytes = 0;

  // An even number.
  int band_rows() const;
  std::size_t band_bytes() const { return std::size_t{3} * size.width * (band_rows() + 2 * kOverlapRows); }
};

WebpLayout read_webp_layout(const ByteSource& bytes);
PictureHeader read_webp_header(const ByteSource& bytes);

}  // namespace thimble::media
