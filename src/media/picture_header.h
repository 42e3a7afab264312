// What is known of a picture before decoding it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/error.h"
#include "media/orientation.h"
#include "vision/letterbox.h"

namespace thimble::media {

inline constexpr std::int64_t kMaxPicturePixels = std::int64_t{1} << 28;
inline constexpr int kMaxPictureSide = 1'000'000;

// Those that are read. AVIF is a kind of HEIF, as HEIC is.
enum class Codec { jpeg, png, bmp, tiff, webp, heif };

// Those that are written.
enum class PictureFormat { jpeg, png };

struct PictureHeader {
  Codec codec = Codec::jpeg;
  vision::Size stored_size;
  Orientation orientation;
  bool is_multi_scan = false;
  std::size_t decoder_bytes = 0;  // The most that a decoder of the stored rows holds.
  // For a decoder in a process of its own: what it may map, beyond what it starts with. See decoder_process.h.
  std::size_t data_limit_bytes = 0;
};

// Throws unless the size is within the limits above, and not empty.
vision::Size checked_picture_size(std::uint64_t width, std::uint64_t height);

// A decoder reads the header again, and a camera may have rewritten the file meanwhile.
inline void require_unchanged(const PictureHeader& before, const PictureHeader& now) {
  if (now.stored_size != before.stored_size || now.decoder_bytes != before.decoder_bytes) {
    fail("the file changed while it was being read");
  }
}

}  // namespace thimble::media
