// From a plate as the camera saw it to the upright crop that a reader takes. training/crops.py does the same to what
// the built-in reader learns from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "thimble/pixels.h"
#include "vision/patch.h"
#include "vision/quad.h"

namespace thimble::vision {

class StraightCrop {
 public:
  static std::size_t memory_bytes(Size size) { return 3 * static_cast<std::size_t>(size.width) * size.height; }

  // Fills a crop of `size` with the quad and its margin. It allocates only for more pixels than any size before.
  void draw(const Patch& patch, const Quad& quad, Margin margin, Size size);

  // Brings the darkest and the lightest twentieth of the crop's middle to fixed levels. The middle of a plate is ink
  // and ground, so a plate in deep shade comes to look like one in the sun, whatever the car around it.
  void stretch_levels();

  Size size() const { return size_; }
  int grey_at(int x, int y) const;
  PixelView view() const { return {rgb_.data(), size_.width, size_.height}; }

 private:
  Size size_;
  std::vector<std::uint8_t> rgb_;
};

}  // namespace thimble::vision
