// Parts of a picture, cut out and resized in one pass over its rows. The pixels are those of slicing and then
// resizing with OpenCV's INTER_LINEAR.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/row_source.h"
#include "thimble/pixels.h"
#include "vision/box.h"
#include "vision/letterbox.h"

namespace thimble::vision {

// Added to each side of a box, as fractions of its width and height.
struct Margin {
  float x = 0;
  float y = 0;
};

struct Region {
  int left = 0;
  int top = 0;
  Size size;
};

// Corners are truncated to whole pixels. The result lies inside the picture and is never empty.
Region region_of(const Box& box, Margin margin, Size picture);

class Crop {
 public:
  static std::size_t memory_bytes(Size size);

  // Says what cut_crops() is to make. It allocates only for a size larger than any before.
  void aim(const Region& region, Size size);

  PixelView view() const { return {rgb_.data(), size_.width, size_.height}; }

 private:
  friend void cut_crops(RowSource& picture, std::span<Crop> crops);

  // The next row of the picture that it needs, or INT_MAX once it is whole.
  int wanted_row() const;
  void take_row(const std::uint8_t* row, int y);
  std::int16_t* resized_row(int y) { return &resized_[static_cast<std::size_t>(y % 2) * 3 * size_.width]; }

  Region region_;
  Size size_;
  int rows_done_ = 0;
  int last_taken_ = -1;                // In the region.
  std::vector<std::int16_t> resized_;  // The last even row and the last odd one, resized across.
  std::vector<std::uint8_t> rgb_;
};

// Asks for no row that it does not need.
void cut_crops(RowSource& picture, std::span<Crop> crops);

}  // namespace thimble::vision
