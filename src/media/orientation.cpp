#include "media/orientation.h"

#include "media/tiff_directory.h"

namespace thimble::media {

Orientation read_exif_orientation(const ByteSource& bytes, std::uint64_t offset, std::uint64_t length) {
  constexpr std::uint32_t kOrientationTag = 0x0112;
  const std::uint64_t value = TiffDirectory(bytes, offset, length).find(kOrientationTag).value_or(1);
  return {.reverses_columns = value == 2 || value == 3 || value == 7 || value == 8,
          .reverses_rows = value == 3 || value == 4 || value == 6 || value == 7,
          .transposes = value >= 5 && value <= 8};
}

}  // namespace thimble::media
