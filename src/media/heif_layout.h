// How the main picture of a HEIC or AVIF file is stored, and what codecs/heif.h takes for it. It needs no libheif.
//
// Phones store a grid of tiles, each coded on its own, so a row of tiles is all that must be in memory. Any other
// picture counts as a grid of one. The file says how to crop the grid, and then how to turn it:
//
//   +--------+--------+--------+
//   | left, top ..........     |
//   +---:----+--------+--:-----+
//   |   :...... size ....:     |
//   +--------+--------+--------+
#pragma once

#include <cstdint>

#include "media/byte_source.h"
#include "media/heif_boxes.h"
#include "media/picture_header.h"

namespace thimble::media {

struct HeifLayout {
  int left = 0;
  int top = 0;
  vision::Size size;
  Orientation orientation;

  std::uint32_t item = 0;
  vision::Size tile;
  int columns = 1;
  // Holds the tiles' items, row by row, in numbers of `id_bytes`. That is 0 if `item` is the one tile.
  HeifBoxes::Box tiles;
  std::size_t id_bytes = 0;

  // Of the coded samples. These stand where the file does not say.
  int sample_bytes = 2;
  int samples_in_four_pixels = 12;
};

HeifLayout read_heif_layout(const ByteSource& bytes);
PictureHeader read_heif_header(const ByteSource& bytes);

}  // namespace thimble::media
