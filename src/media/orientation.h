// How a camera says that it stored a picture turned or mirrored.
#pragma once

#include <cstdint>

#include "media/byte_source.h"

namespace thimble::media {

// To show the picture, reverse what is marked, and then transpose it if that is marked.
struct Orientation {
  bool reverses_columns = false;
  bool reverses_rows = false;
  bool transposes = false;

  bool is_upright() const { return !reverses_columns && !reverses_rows && !transposes; }
};

// From the TIFF structure in `length` bytes at `offset`. As in viewers, one that makes no sense counts as upright.
Orientation read_exif_orientation(const ByteSource& bytes, std::uint64_t offset, std::uint64_t length);

}  // namespace thimble::media
