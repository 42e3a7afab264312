// A ConvShape that has been checked. Its pixels can be counted in an int, and its tensors' bytes in a size_t.
#pragma once

#include <cstddef>

#include "thimble/conv.h"

namespace thimble::convlib {

struct Geometry : ConvShape {
  // Throws if the shape is not valid.
  explicit Geometry(const ConvShape& shape);

  int padded_height = 0;
  int padded_width = 0;
  int out_height = 0;
  int out_width = 0;
  int depth = 0;   // The weights of one filter.
  int pixels = 0;  // Of the output, in all images.

  double multiply_adds() const { return 1.0 * pixels * depth * filters; }
  std::size_t output_size() const { return static_cast<std::size_t>(pixels) * filters; }

  // Null in the padding. Positions are those of the padded image.
  const float* padded_pixel(const float* input, int image, int y, int x) const;
  // Copies the kernel_width * channels inputs under one kernel row, whose first pixel is (x, y) of the padded image.
  void copy_run(const float* input, int image, int y, int x, float* to) const;
};

}  // namespace thimble::convlib
