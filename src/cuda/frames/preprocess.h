// From a picture to a network's input in one kernel. Up to the normalisation it is integer arithmetic, and gives the
// same samples as video::FrameRows followed by vision::LetterboxRows.
#pragma once

#include "cuda/frames/portable.h"

namespace thimble {
namespace cuda {

struct Rgb {
  int red;
  int green;
  int blue;
};

// In fixed point, from samples of the picture's own depth to 8 bits.
struct YuvMatrix {
  static constexpr int kFractionBits = 20;

  YuvMatrix() = default;
  // `red` and `blue` are their shares in luma.
  YuvMatrix(double red, double blue, int bits, bool is_full_range);

  THIMBLE_ANYWHERE Rgb operator()(int y, int u, int v) const {
    const int grey = (y - black) * y_gain + (1 << (kFractionBits - 1));
    u -= neutral;
    v -= neutral;
    return {to_byte(grey + v * v_to_red), to_byte(grey - u * u_to_green - v * v_to_green),
            to_byte(grey + u * u_to_blue)};
  }
  THIMBLE_ANYWHERE static int to_byte(int fixed) { return clamped(fixed >> kFractionBits, 0, 255); }

  int black = 0;
  int neutral = 0;
  int y_gain = 0;
  int v_to_red = 0;
  int u_to_green = 0;
  int v_to_green = 0;
  int u_to_blue = 0;
};

struct Plane {
  const std::uint8_t* data = nullptr;
  std::ptrdiff_t row_bytes = 0;
  int step_bytes = 0;
  int shift_x = 0;  // It has a sample for each 1 << shift pixels.
  int shift_y = 0;
};

// The fields mean what they do in video::Frame.
struct Picture {
  // (x, y) is in the upright picture.
  THIMBLE_ANYWHERE Rgb pixel(int x, int y) const {
    int column = transposes ? y : x;
    int row = transposes ? x : y;
    if (reverses_columns) column = (transposes ? height : width) - 1 - column;
    if (reverses_rows) row = (transposes ? width : height) - 1 - row;
    const int first = sample(planes[0], column, row);
    const int second = sample(planes[1], column, row);
    const int third = sample(planes[2], column, row);
    if (is_yuv) return matrix(first, second, third);
    return {first >> (bits - 8), second >> (bits - 8), third >> (bits - 8)};
  }

  THIMBLE_ANYWHERE int sample(const Plane& plane, int column, int row) const {
    const std::uint8_t* at =
        plane.data + (row >> plane.shift_y) * plane.row_bytes + (column >> plane.shift_x) * plane.step_bytes;
    return bits == 8 ? at[0] : ((at[0] | at[1] << 8) >> low_bits) & ((1 << bits) - 1);
  }

  Plane planes[3];  // Y, U and V, or R, G and B.
  int width = 0;    // Upright.
  int height = 0;
  int bits = 8;
  int low_bits = 0;
  bool is_yuv = false;
  bool reverses_columns = false;
  bool reverses_rows = false;
  bool transposes = false;
  YuvMatrix matrix;
};

// `red_byte` is 0 for RGB and 2 for BGR.
Picture packed_picture(const std::uint8_t* data, int width, int height, std::ptrdiff_t row_bytes, int red_byte);

// How one axis of a picture is resized and placed.
struct Stretch {
  // Two neighbours, with their weights in 2048ths.
  struct Taps {
    int first;
    int second;
    int first_weight;
    int second_weight;
  };

  Stretch() = default;
  // The step is the inverse of an inverse, because that is how OpenCV rounds.
  Stretch(int source_pixels, int resized_pixels, int first_pixel)
      : source(source_pixels),
        resized(resized_pixels),
        start(first_pixel),
        step(1 / (static_cast<double>(resized_pixels) / source_pixels)) {}

  THIMBLE_ANYWHERE bool covers(int position) const { return position >= start && position - start < resized; }

  // Columns, unlike rows, take an edge pixel with a single weight.
  THIMBLE_ANYWHERE Taps taps(int position, bool is_column) const {
#ifdef __CUDA_ARCH__
    const double centre = __dmul_rn(position - start + 0.5, step);  // Never fused with what follows.
#else
    const double centre = (position - start + 0.5) * step;
#endif
    const auto exact = static_cast<float>(centre - 0.5);
    const auto pixel = static_cast<int>(floorf(exact));
    const float fraction = is_column && (pixel < 0 || pixel >= source - 1) ? 0 : exact - floorf(exact);
    return {clamped(pixel, 0, source - 1), clamped(pixel + 1, 0, source - 1),
            static_cast<int>(rintf((1 - fraction) * 2048)), static_cast<int>(rintf(fraction * 2048))};
  }

  int source = 0;
  int resized = 0;
  int start = 0;  // Negative if the picture is cropped.
  double step = 1;
};

// A picture as a network is to see it.
struct FittedPicture {
  // The input's values at a pixel: three, or one and two that are to be ignored.
  THIMBLE_ANYWHERE void read(int x, int y, float* values) const {
    const Rgb rgb = across.covers(x) && down.covers(y) ? resized(x, y) : Rgb{border, border, border};
    const int grey = (299 * rgb.red + 587 * rgb.green + 114 * rgb.blue + 500) / 1000;
    const int first = is_bgr ? rgb.blue : rgb.red;
    values[0] = static_cast<float>(is_grey ? grey : first) * scale[0] + offset[0];
    values[1] = static_cast<float>(rgb.green) * scale[1] + offset[1];
    values[2] = static_cast<float>(is_bgr ? rgb.red : rgb.blue) * scale[2] + offset[2];
  }

  THIMBLE_ANYWHERE Rgb resized(int x, int y) const {
    const Stretch::Taps columns = across.taps(x, true);
    const Stretch::Taps rows = down.taps(y, false);
    const Rgb upper = share_of_row(columns, rows.first, rows.first_weight);
    const Rgb lower = share_of_row(columns, rows.second, rows.second_weight);
    return {(upper.red + lower.red + 2) >> 2, (upper.green + lower.green + 2) >> 2, (upper.blue + lower.blue + 2) >> 2};
  }

  // With two fractional bits.
  THIMBLE_ANYWHERE Rgb share_of_row(const Stretch::Taps& columns, int row, int weight) const {
    if (weight == 0) return {0, 0, 0};
    const Rgb left = picture.pixel(columns.first, row);
    const Rgb right = columns.second_weight == 0 ? left : picture.pixel(columns.second, row);
    return {blend(left.red, right.red, columns, weight), blend(left.green, right.green, columns, weight),
            blend(left.blue, right.blue, columns, weight)};
  }

  THIMBLE_ANYWHERE static int blend(int left, int right, const Stretch::Taps& columns, int weight) {
    return (((left * columns.first_weight + right * columns.second_weight) >> 4) * weight) >> 16;
  }

  Picture picture;
  Stretch across;
  Stretch down;
  int border = 0;
  bool is_grey = false;
  bool is_bgr = false;
  float scale[3] = {};
  float offset[3] = {};
};

// An index for each pixel of the input.
struct Preprocess {
  THIMBLE_ANYWHERE void operator()(int index) const {
    float* out = input + static_cast<std::ptrdiff_t>(index) * pixel_floats;
    const int x = width.take(index);
    float values[3];
    fitted.read(x, index, values);
    for (int channel = 0; channel < 3; ++channel) out[channel * channel_floats] = values[channel];
  }

  FittedPicture fitted;
  float* input = nullptr;
  Extent width;
  int pixel_floats = 0;
  std::ptrdiff_t channel_floats = 0;
};

}  // namespace cuda
}  // namespace thimble
