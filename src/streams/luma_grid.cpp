#include "streams/luma_grid.h"

#include <algorithm>
#include <cstring>

#include "base/check.h"

namespace thimble::streams {
namespace {

constexpr int kWordBytes = 8;
constexpr int kMostWords = 3;    // Across a cell, where samples are bytes side by side,
constexpr int kMostSamples = 8;  // and where they are not.
constexpr int kMostRows = 5;

// Where a cell is sampled, from its corner.
struct Lattice {
  int rows;
  int row_step;
  int columns;
  int column_step;
};

Lattice lattice_of(vision::Size cell, int most_columns, int run) {
  const int rows = std::min(cell.height, kMostRows);
  const int columns = std::min(cell.width / run, most_columns);
  return {rows, (cell.height - 1) / std::max(rows - 1, 1), columns, cell.width / columns};
}

// Eight samples at a time, as four sums of 16 bits in one word.
std::uint32_t sum_words(const std::uint8_t* corner, std::ptrdiff_t stride_bytes, Lattice lattice) {
  static_assert(kMostRows * kMostWords * kWordBytes * 255 <= 0xFFFF);
  constexpr std::uint64_t kLowBytes = 0x00FF'00FF'00FF'00FF;
  std::uint64_t sums = 0;
  for (int column = 0; column < lattice.columns; ++column, corner += lattice.column_step) {
#pragma GCC unroll 5
    for (int row = 0; row < kMostRows; ++row) {
      std::uint64_t word = 0;
      std::memcpy(&word, corner + stride_bytes * lattice.row_step * row, sizeof word);
      sums += (word & kLowBytes) + ((word >> 8) & kLowBytes);
    }
  }
  return (sums * 0x0001'0001'0001'0001) >> 48;
}

std::uint32_t sum_samples(const video::Frame& frame, const video::Channel& channel, int x, int y, Lattice lattice) {
  const std::ptrdiff_t step_bytes = channel.step_bytes;
  const unsigned top = (1U << frame.bits) - 1;
  std::uint32_t sum = 0;
  for (int row = 0; row < lattice.rows; ++row, y += lattice.row_step) {
    const std::uint8_t* at = channel.data + y * channel.stride_bytes + x * step_bytes;
    for (int column = 0; column < lattice.columns; ++column, at += lattice.column_step * step_bytes) {
      std::uint16_t word = *at;
      if (frame.bits > 8) std::memcpy(&word, at, sizeof word);
      sum += frame.bits > 8 ? (word >> frame.low_bits) & top : word;
    }
  }
  return sum;
}

}  // namespace

vision::Size luma_grid_size(vision::Size frame) {
  for (int side = kWordBytes;; side += kWordBytes) {
    const vision::Size grid{std::max(frame.width / side, 1), std::max(frame.height / side, 1)};
    if (grid.width * grid.height <= kMostGridCells) return grid;
  }
}

void read_luma_grid(const video::Frame& frame, std::span<float> cells) {
  const vision::Size size = frame.stored_size;
  const vision::Size grid = luma_grid_size(size);
  THIMBLE_CHECK(std::ssize(cells) == std::ptrdiff_t{grid.width} * grid.height && !frame.is_on_gpu);
  const vision::Size cell{size.width / grid.width, size.height / grid.height};
  const bool is_rgb = frame.colours == video::Colours::rgb;
  const video::Channel& first = frame.channels[0];
  const bool reads_words =
      !is_rgb && frame.bits == 8 && first.step_bytes == 1 && cell.width >= kWordBytes && cell.height >= kMostRows;
  const Lattice lattice = reads_words ? lattice_of(cell, kMostWords, kWordBytes) : lattice_of(cell, kMostSamples, 1);
  const int weight = (reads_words ? kWordBytes : 1) * (is_rgb ? 4 : 1) << (frame.bits - 8);
  const float scale = 1.0F / static_cast<float>(lattice.rows * lattice.columns * weight);
  const auto sum_at = [&](int x, int y) {
    if (reads_words) return sum_words(first.data + y * first.stride_bytes + x, first.stride_bytes, lattice);
    const std::uint32_t sum = sum_samples(frame, first, x, y, lattice);
    if (!is_rgb) return sum;
    return sum + 2 * sum_samples(frame, frame.channels[1], x, y, lattice) +
           sum_samples(frame, frame.channels[2], x, y, lattice);
  };

  const media::Orientation turn = frame.orientation;
  const std::int64_t pitch = (std::int64_t{size.width} << 16) / grid.width;  // In 65536ths of a pixel.
  for (int row = 0; row < grid.height; ++row) {
    const int y = row * size.height / grid.height;
    const int shown_row = turn.reverses_rows ? grid.height - 1 - row : row;
    for (int column = 0; column < grid.width; ++column) {
      const int shown_column = turn.reverses_columns ? grid.width - 1 - column : column;
      cells[turn.transposes ? shown_column * grid.height + shown_row : shown_row * grid.width + shown_column] =
          scale * static_cast<float>(sum_at(static_cast<int>((column * pitch) >> 16), y));
    }
  }
}

}  // namespace thimble::streams
