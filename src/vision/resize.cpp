#include "vision/resize.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/error.h"

namespace thimble::vision {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr float kWeightOne = 2048;

struct Position {
  int pixel;
  float fraction;
};

// The scale is the inverse of an inverse, and the position a float, because that is how OpenCV rounds.
Position source_position(int index, int source, int resized) {
  const double scale = 1 / (static_cast<double>(resized) / source);
  const auto position = static_cast<float>((index + 0.5) * scale - 0.5);
  const float whole = std::floor(position);
  return {static_cast<int>(whole), position - whole};
}

Tap make_tap(Position position, int source) {
  return {std::clamp(position.pixel, 0, source - 1), std::clamp(position.pixel + 1, 0, source - 1),
          static_cast<std::int16_t>(std::lrint((1 - position.fraction) * kWeightOne)),
          static_cast<std::int16_t>(std::lrint(position.fraction * kWeightOne))};
}

// Red, green and blue in the three low bytes. A whole word is read unless `kExact`.
template <PixelFormat kFormat, bool kExact>
std::uint32_t load_rgb(const std::uint8_t* pixel) {
  if constexpr (kFormat == PixelFormat::grey) return *pixel * 0x010101U;
  std::uint32_t word = 0;
  std::memcpy(&word, pixel, kExact ? 3 : 4);
  return kFormat == PixelFormat::bgr || kFormat == PixelFormat::bgra ? __builtin_bswap32(word) >> 8 : word;
}

void store_word(std::uint8_t* out, std::uint32_t word) { std::memcpy(out, &word, sizeof word); }

// blend_across() with each weight split at its fourth bit, which keeps every product within 16-bit lanes.
void blend_samples(const std::uint8_t* left, const std::uint8_t* right, const std::uint16_t* left_weights,
                   const std::uint16_t* right_weights, std::size_t samples, std::int16_t* __restrict out) {
  for (std::size_t i = 0; i < samples; ++i) {
    const auto whole =
        static_cast<std::uint16_t>(left[i] * (left_weights[i] >> 4) + right[i] * (right_weights[i] >> 4));
    const auto rest = static_cast<std::uint16_t>(left[i] * (left_weights[i] & 15) + right[i] * (right_weights[i] & 15));
    out[i] = static_cast<std::int16_t>(whole + (rest >> 4));
  }
}

}  // namespace

Tap column_tap(int x, int source_width, int resized_width) {
  Position position = source_position(x, source_width, resized_width);
  if (position.pixel < 0 || position.pixel >= source_width - 1) position.fraction = 0;
  return make_tap(position, source_width);
}

Tap row_tap(int y, int source_height, int resized_height) {
  return make_tap(source_position(y, source_height, resized_height), source_height);
}

void blend_rows(const std::int16_t* above, const std::int16_t* below, Tap tap, int samples,
                std::uint8_t* __restrict out) {
  for (int i = 0; i < samples; ++i) out[i] = blend_down(above[i], below[i], tap);
}

int bytes_per_pixel(PixelFormat format) {
  switch (format) {
    case PixelFormat::grey:
    case PixelFormat::nv12:
    case PixelFormat::i420:
      return 1;
    case PixelFormat::yuyv:
      return 2;
    case PixelFormat::rgb:
    case PixelFormat::bgr:
      return 3;
    case PixelFormat::rgba:
    case PixelFormat::bgra:
      return 4;
  }
  fail("the pixel format {} is unknown", static_cast<int>(format));
}

std::size_t RowResizer::memory_bytes(int columns) {
  return columns * (sizeof(Offsets) + 3 * 2 * (sizeof(std::uint8_t) + sizeof(std::uint16_t))) + 2;
}

void RowResizer::reserve(int columns) {
  const std::size_t samples = 3 * static_cast<std::size_t>(columns);
  offsets_.reserve(columns);
  if (left_weights_.size() >= samples) return;
  // gather() stores a word for each pixel.
  left_.assign(samples + 1, 0);
  right_.assign(samples + 1, 0);
  left_weights_.assign(samples, 0);
  right_weights_.assign(samples, 0);
}

void RowResizer::plan(PixelFormat format, int source_width, int resized_width, int first_column, int columns) {
  const auto pixel_bytes = static_cast<std::uint32_t>(bytes_per_pixel(format));
  reserve(columns);
  format_ = format;
  inner_columns_ = 0;
  offsets_.clear();
  for (int x = 0; x < columns; ++x) {
    const Tap tap = column_tap(first_column + x, source_width, resized_width);
    offsets_.push_back({tap.first * pixel_bytes, tap.second * pixel_bytes});
    std::fill_n(&left_weights_[3 * x], 3, tap.first_weight);
    std::fill_n(&right_weights_[3 * x], 3, tap.second_weight);
    if (tap.second < source_width - 1) ++inner_columns_;
  }
}

template <PixelFormat kFormat>
void RowResizer::gather(const std::uint8_t* source) {
  // Locals, because a store of bytes could change any member as far as the compiler knows.
  const Offsets* const offsets = offsets_.data();
  std::uint8_t* const left = left_.data();
  std::uint8_t* const right = right_.data();
  const std::size_t inner_columns = inner_columns_;
  for (std::size_t x = 0; x < inner_columns; ++x) {
    const Offsets at = offsets[x];
    store_word(left + 3 * x, load_rgb<kFormat, false>(source + at.left));
    store_word(right + 3 * x, load_rgb<kFormat, false>(source + at.right));
  }
  for (std::size_t x = inner_columns; x < offsets_.size(); ++x) {
    store_word(left + 3 * x, load_rgb<kFormat, true>(source + offsets[x].left));
    store_word(right + 3 * x, load_rgb<kFormat, true>(source + offsets[x].right));
  }
}

void RowResizer::resize(const std::uint8_t* source, std::int16_t* out) {
  if (format_ == PixelFormat::grey) {
    gather<PixelFormat::grey>(source);
  } else if (format_ == PixelFormat::bgr || format_ == PixelFormat::bgra) {
    gather<PixelFormat::bgr>(source);
  } else {
    gather<PixelFormat::rgb>(source);
  }
  blend_samples(left_.data(), right_.data(), left_weights_.data(), right_weights_.data(), 3 * offsets_.size(), out);
}

}  // namespace thimble::vision
