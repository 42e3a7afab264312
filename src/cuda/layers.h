// The kernels of a network's layers. Unless one says otherwise, it has an index for each float that it writes, with
// channels innermost, so that neighbouring threads touch neighbouring memory.
#pragma once

#include "cuda/frames/portable.h"
#include "kernels/kernel_set.h"

namespace thimble::cuda {

// Some channels of a stored tensor, as a conv::Segment shows them. A stride of 0 repeats a row or a pixel.
struct Image {
  static Image packed(float* data, int height, int width, int channels) {
    return {data, height, width, channels, std::ptrdiff_t{width} * channels, channels};
  }

  THIMBLE_ANYWHERE bool has(int y, int x) const { return y >= 0 && y < height && x >= 0 && x < width; }
  THIMBLE_ANYWHERE float* pixel(int y, int x) const {
    return data + (y >> shift_y) * row_floats + (x >> shift_x) * pixel_floats;
  }

  float* data = nullptr;
  int height = 0;
  int width = 0;
  int channels = 0;
  std::ptrdiff_t row_floats = 0;
  std::ptrdiff_t pixel_floats = 0;
  int shift_y = 0;
  int shift_x = 0;
  int first_channel = 0;  // Among those of the whole view.
};

// The floats that a launch writes.
struct Target {
  struct Place {
    int y;
    int x;
    int channel;
    float* value;
  };

  explicit Target(const Image& written) : image(written), width(written.width), channels(written.channels) {}

  std::int64_t size() const { return std::int64_t{image.height} * image.width * image.channels; }
  THIMBLE_ANYWHERE Place operator[](int index) const {
    const int channel = channels.take(index);
    const int x = width.take(index);
    return {index, x, channel, image.pixel(index, x) + channel};
  }

  Image image;
  Extent width;
  Extent channels;
};

// One axis of a sliding window.
struct Slide {
  THIMBLE_ANYWHERE int source(int output, int tap) const { return output * stride + tap * dilation - pad; }

  int taps = 1;
  int stride = 1;
  int dilation = 1;
  int pad = 0;
};

// Copies one part of an input into a lowered matrix, whose axes are
//   [image][output row][output column][row of the strip][kernel column][channel].
// For im2col a strip is as tall as the kernel. MEC has one strip for all of its output rows, as tall as they reach.
struct Lower {
  THIMBLE_ANYWHERE void operator()(int index) const {
    const int channel = channels.take(index);
    float& value = lowered[static_cast<std::ptrdiff_t>(index) * all_channels + input.first_channel + channel];
    const int kernel_column = kernel_width.take(index);
    const int strip_row = strip_rows.take(index);
    const int column = x.source(columns.take(index), kernel_column);
    const int row = y.source(first_row + rows.take(index), strip_row);
    value = input.has(row, column) ? input.pixel(index * input.height + row, column)[channel] : 0;
  }

  Image input;  // The images of a batch lie one below the other.
  float* lowered;
  int all_channels;
  Slide y;
  Slide x;
  int first_row;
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

// Depthwise and grouped convolutions, whose matrices are too small for a GEMM.
struct ConvolveGroups {
  THIMBLE_ANYWHERE void operator()(int index) const {
    const Target::Place at = target[index];
    const int first_input = at.channel / group_outputs * group_inputs;
    float sum = 0;
    for (int ky = 0; ky < y.taps; ++ky) {
      for (int kx = 0; kx < x.taps; ++kx) {
        if (!input.has(y.source(at.y, ky), x.source(at.x, kx))) continue;
        const float* values = input.pixel(y.source(at.y, ky), x.source(at.x, kx)) + first_input;
        const float* weights = filters + (ky * x.taps + kx) * group_inputs * all_outputs + at.channel;
        for (int i = 0; i < group_inputs; ++i) sum += values[i] * weights[i * all_outputs];
      }
    }
    *at.value = sum;
  }

  Target target;
  Image input;
  Slide y;
  Slide x;
  const float* filters;  // [kernel row][kernel column][input of the group][output]
  int group_inputs;
  int group_outputs;
  int all_outputs;
};

struct Pool {
  THIMBLE_ANYWHERE void operator()(int index) const {
    const Target::Place at = target[index];
    float result = is_max ? -INFINITY : 0;
    int counted = 0;
    for (int ky = 0; ky < y.taps; ++ky) {
      for (int kx = 0; kx < x.taps; ++kx) {
        const int row = y.source(at.y, ky);
        const int column = x.source(at.x, kx);
        if (input.has(row, column)) {
          const float value = input.pixel(row, column)[at.channel];
          result = is_max ? most(result, value) : result + value;
          ++counted;
        } else if (counts_padding && row < input.height + pad_bottom && column < input.width + pad_right) {
          ++counted;
        }
      }
    }
    *at.value = is_max ? result : result / static_cast<float>(most(counted, 1));
  }

  Target target;
  Image input;
  Slide y;
  Slide x;
  bool is_max;
  bool counts_padding;
  int pad_bottom;
  int pad_right;
};

// Copying, padding and resizing: tables say where each row and column comes from, with -1 for the constant.
struct Sample {
  THIMBLE_ANYWHERE void operator()(int index) const {
    const Target::Place at = target[index];
    if (rows == nullptr) {
      *at.value = input.pixel(at.y, at.x)[at.channel];
      return;
    }
    const kernels::Between row = rows[at.y];
    const kernels::Between column = columns[at.x];
    if (row.first < 0 || column.first < 0) {
      *at.value = constant;
      return;
    }
    const float upper = across(row.first, column, at.channel);
    *at.value = row.fraction == 0 ? upper : upper + (across(row.second, column, at.channel) - upper) * row.fraction;
  }

  THIMBLE_ANYWHERE float across(int row, const kernels::Between& column, int channel) const {
    const float left = input.pixel(row, column.first)[channel];
    return column.fraction == 0 ? left : left + (input.pixel(row, column.second)[channel] - left) * column.fraction;
  }

  Target target;
  Image input;
  const kernels::Between* rows = nullptr;  // Null for a plain copy.
  const kernels::Between* columns = nullptr;
  float constant = 0;
};

// In place: a bias, then a function, then an operation with a second image. Each is optional.
struct Finish {
  THIMBLE_ANYWHERE void operator()(int index) const {
    const Target::Place at = target[index];
    float value = apply(bias != nullptr ? *at.value + bias[at.channel] : *at.value);
    if (operand.data != nullptr) {
      const float other = operand.pixel(at.y, at.x)[operand.channels == 1 ? 0 : at.channel];
      value = is_reversed ? combine(other, value) : combine(value, other);
    }
    *at.value = value;
  }

  THIMBLE_ANYWHERE float apply(float x) const {
    using kernels::Function;
    // clang-format off
    switch (unary.function) {
      case Function::copy: return x;
      case Function::affine: return unary.a * x + unary.b;
      case Function::clamp: return clamped(x, unary.a, unary.b);
      case Function::leaky_relu: return x < 0 ? unary.a * x : x;
      case Function::hard_sigmoid: return clamped(unary.a * x + unary.b, 0.0F, 1.0F);
      case Function::hard_swish: return x * clamped(x / 6 + 0.5F, 0.0F, 1.0F);
      case Function::sigmoid: return sigmoid(x);
      case Function::silu: return x * sigmoid(x);
      case Function::exp: return expf(x);
      case Function::tanh: return tanhf(x);
      case Function::erf: return erff(x);
      case Function::gelu: return x / 2 * (1 + erff(x * 0.70710678F));
      case Function::gelu_tanh: return x / 2 * (1 + tanhf(0.79788456F * (x + 0.044715F * x * x * x)));
      case Function::quantize: return level_of(x) * unary.scale;
      case Function::look_up: return unary.table[static_cast<int>(level_of(x) - unary.a)];
    }
    // clang-format on
    return x;
  }

  // fmaxf() takes a NaN to the lowest level, so no table is read out of bounds.
  THIMBLE_ANYWHERE float level_of(float x) const { return fminf(fmaxf(rintf(x / unary.scale), unary.a), unary.b); }

  THIMBLE_ANYWHERE float combine(float left, float right) const {
    using kernels::Binary;
    // clang-format off
    switch (binary) {
      case Binary::add: return left + right;
      case Binary::subtract: return left - right;
      case Binary::multiply: return left * right;
      case Binary::divide: return left / right;
      case Binary::minimum: return least(left, right);
      case Binary::maximum: return most(left, right);
      case Binary::prelu: return left < 0 ? left * right : left;
    }
    // clang-format on
    return left;
  }

  Target target;
  const float* bias = nullptr;
  kernels::Unary unary{};
  kernels::Binary binary = kernels::Binary::add;
  bool is_reversed = false;
  Image operand{};  // With the target's channels, or one.
};

}  // namespace thimble::cuda
