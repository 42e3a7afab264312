// What is known of a picture before decoding it.
#pragma once

#include <cstddef>

#include "base/error.h"
#include "media/orientation.h"
#include "vision/letterbox.h"

namespace thimble::media {

enum class PictureFormat { jpeg, png };

struct PictureHeader {
  PictureFormat format = PictureFormat::jpeg;
  vision::Size stored_size;
  Orientation orientation;
  bool is_multi_scan = false;
  std::size_t decoder_bytes = 0;  // The most that a decoder of the stored rows holds.
};

// A decoder reads the header again, and a camera may have rewritten the file meanwhile.
inline void require_unchanged(const PictureHeader& before, const PictureHeader& now) {
  if (now.stored_size != before.stored_size || now.decoder_bytes != before.decoder_bytes) {
    fail("the file changed while it was being read");
  }
}

}  // namespace thimble::media
