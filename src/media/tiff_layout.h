// How a TIFF's first page is stored, and so how codecs/tiff.h will read it and what that takes. It needs no libtiff.
#pragma once

#include <cstdint>

#include "media/byte_source.h"
#include "media/picture_header.h"

namespace thimble::media {

struct TiffLayout {
  // The values of tags, by the numbers that the format gives them.
  enum Compression : std::uint16_t { kNone = 1, kOldJpeg = 6, kJpeg = 7, kLzma = 34925, kZstd = 50000 };
  enum Colours : std::uint16_t { kWhiteIsZero, kBlackIsZero, kRgb, kPalette, kMask, kInks, kYCbCr };

  enum class Reading {
    rows,      // One at a time, out of a strip that stays compressed.
    blocks,    // A whole strip, or a row of tiles.
    converted  // The same, through libtiff's own conversion to RGB.
  };

  vision::Size size;
  Orientation orientation;
  std::uint64_t bits = 1;
  std::uint64_t samples = 1;
  std::uint64_t compression = kNone;
  std::uint64_t colours = kBlackIsZero;
  std::uint64_t sample_format = 1;
  bool is_planar = false;
  bool is_tiled = false;
  vision::Size block;  // A tile's size, or a strip's.
  // Its sensor data lies in another directory, or is not yet a picture.
  bool is_camera_raw = false;
  std::uint64_t packed_block_bytes = 0;  // The largest, as it is in the file.
  std::uint64_t tag_bytes = 0;

  Reading reading() const;
  // Of the samples that are read. Alpha and others follow them.
  int channels() const { return colours == kInks ? 4 : colours == kRgb || colours == kYCbCr ? 3 : 1; }
};

// Throws if the directory is damaged.
TiffLayout read_tiff_layout(const ByteSource& bytes);

// Throws also for a kind that is not read.
PictureHeader read_tiff_header(const ByteSource& bytes);

}  // namespace thimble::media
