// Finds a clock that is burnt into the picture, among the cells of a luma grid, so that nobody has to mask it.
//
// A digit is as small as a distant vehicle, and of higher contrast. What sets it apart is that it goes nowhere: its
// cells jump up and down, second after second, while nothing above or below them does. Three such turns make a cell
// part of a clock, and it stays so while it keeps jumping. A vehicle that fools some cells still enters new ones.
//
// The slower digits change too seldom to be learnt. They are known as carries: single jumps in the line of a clock, at
// a moment when that clock ticks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "streams/luma_grid.h"

namespace thimble::streams {

class ClockFinder {
 public:
  static constexpr std::size_t kMemoryBytes = std::size_t{16} * kMostGridCells;

  explicit ClockFinder(vision::Size grid = {});

  // Call it for every frame. A cell's jump since the last one is 1 for brighter, -1 for darker, or 0.
  void update(std::span<const std::int8_t> jumps, double elapsed_seconds);

  // Whether the cell is part of a clock's fast digits, or touches them.
  bool covers(int cell) const { return cells_[cell].is_covered; }
  // Whether a jump of this cell, now, is a carry. If so, another soon after it is not.
  bool take_carry(int x, int y);

 private:
  static constexpr float kLongAgo = 100;

  // Times are in seconds before the present frame.
  struct Cell {
    float since_jump = kLongAgo;
    float since_turn = kLongAgo;
    float since_carry = kLongAgo;
    std::int8_t direction = 0;  // Of the last turn.
    std::uint8_t turns = 0;
    bool is_covered = false;
  };

  static bool is_clock(const Cell& cell);
  int text_rows() const;
  bool is_in_line_of_text(std::span<const std::int8_t> jumps, int x, int y) const;
  static void note_jump(Cell& cell, std::int8_t direction);
  void cover_row(int y);

  vision::Size grid_;
  std::vector<Cell> cells_;
};

}  // namespace thimble::streams
