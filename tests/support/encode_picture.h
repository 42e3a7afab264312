// Picture files of every kind, made by libjpeg and libpng without thimble's code. Link test_encode_picture.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace thimble::testing {

struct JpegKind {
  int channels = 3;  // 1 takes red as grey; 4 stores inverted inks without black.
  int horizontal_sampling = 2;
  int vertical_sampling = 2;
  bool is_progressive = false;
  int restart_rows = 0;
  int orientation = 0;  // No EXIF segment if 0.
  bool is_exif_big_endian = true;
};

// The rows of `rgb` repeat if there are fewer than `height`.
std::string encode_jpeg(std::span<const std::uint8_t> rgb, int width, int height, const JpegKind& kind = {});
std::string encode_png(std::span<const std::uint8_t> rgb, int width, int height, bool is_interlaced = false);

}  // namespace thimble::testing
