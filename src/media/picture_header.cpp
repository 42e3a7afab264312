#include "media/picture_header.h"

namespace thimble::media {

vision::Size checked_picture_size(std::uint64_t width, std::uint64_t height) {
  if (width == 0 || height == 0) fail("the picture is damaged (its header says {} x {} pixels)", width, height);
  if (width > kMaxPictureSide || height > kMaxPictureSide || width * height > kMaxPicturePixels) {
    fail("the picture is {} x {} pixels; the limit is {} pixels, and {} on a side", width, height, kMaxPicturePixels,
         kMaxPictureSide);
  }
  return {static_cast<int>(width), static_cast<int>(height)};
}

}  // namespace thimble::media
