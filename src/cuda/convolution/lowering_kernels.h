// The kernels around cuBLAS's products. Unless one says otherwise, it has an index for each float that it writes.
#pragma once

#include "cuda/kernels/images.h"

namespace thimble::cuda {

// Copies packed NHWC into a lowered matrix, whose axes are
//   [image][output row][output column][row of the strip][kernel column][channel].
// For im2col a strip is as tall as the kernel. MEC has one strip for all of its output rows, as tall as they reach.
struct Lower {
  THIMBLE_ANYWHERE void operator()(int index) const {
    float& value = lowered[index];
    const int channel = channels.take(index);
    const int kernel_column = kernel_width.take(index);
    const int strip_row = strip_rows.take(index);
    const int column = x.source(columns.take(index), kernel_column);
    const int row = y.source(rows.take(index), strip_row);
    const std::ptrdiff_t pixel = (static_cast<std::ptrdiff_t>(index) * height + row) * width + column;
    value = row >= 0 && row < height && column >= 0 && column < width ? input[pixel * channels.size() + channel] : 0;
  }

  const float* input;
  int height;
  int width;
  float* lowered;
  Slide y;
  Slide x;
  Extent rows;
  Extent columns;
  Extent strip_rows;
  Extent kernel_width;
  Extent channels;
};

// The operands of a batch of products, as arrays in device memory.
struct ProductTable {
  const float** a;
  const float** b;
  float** c;
};

// An index for each product, of which there is one for each output row and each image or column.
struct ListProducts {
  THIMBLE_ANYWHERE void operator()(int index) const {
    int other = index;
    const int row = rows.take(other);
    table.a[index] = filters;
    table.b[index] = lowered + row * lowered_row_floats + other * lowered_other_floats;
    table.c[index] = output + row * output_row_floats + other * output_other_floats;
  }

  ProductTable table;
  Extent rows;
  const float* filters;
  const float* lowered;
  std::ptrdiff_t lowered_row_floats;
  std::ptrdiff_t lowered_other_floats;
  float* output;
  std::ptrdiff_t output_row_floats;
  std::ptrdiff_t output_other_floats;
};

struct AddBias {
  THIMBLE_ANYWHERE void operator()(int index) const {
    float& value = output[index];
    value += bias[channels.take(index)];
  }

  float* output;
  const float* bias;
  Extent channels;
};

}  // namespace thimble::cuda
