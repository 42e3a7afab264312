// Bilinear resizing in the fixed-point arithmetic of OpenCV's 8-bit INTER_LINEAR, which detectors are trained and
// judged with. A row is first resized across, to samples with 7 fractional bits; two such rows are then blended.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "thimble/pixels.h"

namespace thimble::vision {

// The two source pixels behind one resized pixel, along one axis. The weights are in 2048ths.
struct Tap {
  int first = 0;
  int second = 0;  // `first` + 1, or `first` at an edge.
  std::int16_t first_weight = 0;
  std::int16_t second_weight = 0;
};

// The axes round differently at the edges.
Tap column_tap(int x, int source_width, int resized_width);
Tap row_tap(int y, int source_height, int resized_height);

inline std::int16_t blend_across(std::uint8_t left, std::uint8_t right, const Tap& tap) {
  return static_cast<std::int16_t>((left * tap.first_weight + right * tap.second_weight) >> 4);
}

inline std::uint8_t blend_down(std::int16_t above, std::int16_t below, const Tap& tap) {
  const auto first = static_cast<std::int16_t>((above * tap.first_weight) >> 16);
  const auto second = static_cast<std::int16_t>((below * tap.second_weight) >> 16);
  return static_cast<std::uint8_t>(static_cast<std::int16_t>(first + second + 2) >> 2);
}

void blend_rows(const std::int16_t* above, const std::int16_t* below, Tap tap, int samples, std::uint8_t* out);

// In the first plane.
int bytes_per_pixel(PixelFormat format);

// Resizes rows across, converting them to RGB on the way.
class RowResizer {
 public:
  static std::size_t memory_bytes(int columns);

  // Makes room, so that plan() allocates nothing for up to `columns`.
  void reserve(int columns);

  // Prepares to make `columns` pixels of the resized row, from `first_column` on.
  void plan(PixelFormat format, int source_width, int resized_width, int first_column, int columns);

  // Reads no byte outside the source row, and writes 3 * columns samples.
  void resize(const std::uint8_t* source, std::int16_t* out);

 private:
  struct Offsets {
    std::uint32_t left;
    std::uint32_t right;
  };

  template <PixelFormat kFormat>
  void gather(const std::uint8_t* source);

  PixelFormat format_ = PixelFormat::rgb;
  std::size_t inner_columns_ = 0;  // Those that do not touch the source's last pixel.
  std::vector<Offsets> offsets_;
  // One entry for each sample, so that blending is a plain loop over arrays.
  std::vector<std::uint8_t> left_;
  std::vector<std::uint8_t> right_;
  std::vector<std::uint16_t> left_weights_;
  std::vector<std::uint16_t> right_weights_;
};

}  // namespace thimble::vision
