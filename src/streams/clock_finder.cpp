#include "streams/clock_finder.h"

#include <algorithm>

namespace thimble::streams {
namespace {

constexpr int kTurnsOfClock = 3;  // A plain vehicle makes two: it comes, and it goes.
constexpr float kLeastTurnSeconds = 0.7F;
constexpr float kMostTurnSeconds = 3.5F;
constexpr float kForgettingSeconds = 11;   // By then the seconds have shown all ten digits.
constexpr float kSettlingSeconds = 0.15F;  // An encoder takes a few frames to sharpen a new digit.
constexpr float kLeastCarrySeconds = 5;
// One part in so many of the grid's height or width.
constexpr int kTextHeightOnePartIn = 8;
constexpr int kCarryReachOnePartIn = 5;
constexpr int kFastDigitsOnePartIn = 4;  // What is wider is traffic on a distant road.

}  // namespace

ClockFinder::ClockFinder(vision::Size grid) : grid_(grid), cells_(static_cast<std::size_t>(grid.width) * grid.height) {
  static_assert(sizeof(Cell) * kMostGridCells <= kMemoryBytes);
}

bool ClockFinder::is_clock(const Cell& cell) { return cell.turns >= kTurnsOfClock; }

int ClockFinder::text_rows() const { return std::max(grid_.height / kTextHeightOnePartIn, 3); }

bool ClockFinder::is_in_line_of_text(std::span<const std::int8_t> jumps, int x, int y) const {
  const int most_rows = text_rows() + 1;
  int top = y;
  int bottom = y;
  for (int row = std::max(y - most_rows, 0); row <= std::min(y + most_rows, grid_.height - 1); ++row) {
    for (int column = std::max(x - 1, 0); column <= std::min(x + 1, grid_.width - 1); ++column) {
      if (jumps[row * grid_.width + column] == 0) continue;
      top = std::min(top, row);
      bottom = std::max(bottom, row);
    }
  }
  return bottom - top < most_rows;
}

void ClockFinder::note_jump(Cell& cell, std::int8_t direction) {
  cell.since_jump = 0;
  if (is_clock(cell)) return;
  if (cell.since_turn > kMostTurnSeconds) cell.turns = 0;
  if (cell.turns > 0 && (direction == cell.direction || cell.since_turn < kLeastTurnSeconds)) return;
  ++cell.turns;
  cell.direction = direction;
  cell.since_turn = 0;
}

void ClockFinder::cover_row(int y) {
  const std::span<Cell> row = std::span(cells_).subspan(static_cast<std::size_t>(y) * grid_.width, grid_.width);
  const bool is_traffic = std::ranges::count_if(row, is_clock) > grid_.width / kFastDigitsOnePartIn;
  for (int x = 0; x < grid_.width; ++x) {
    if (is_traffic) row[x].turns = 0;
    if (!is_clock(row[x])) continue;
    for (int near_y = std::max(y - 1, 0); near_y <= std::min(y + 1, grid_.height - 1); ++near_y) {
      for (int near_x = std::max(x - 1, 0); near_x <= std::min(x + 1, grid_.width - 1); ++near_x)
        cells_[near_y * grid_.width + near_x].is_covered = true;
    }
  }
}

void ClockFinder::update(std::span<const std::int8_t> jumps, double elapsed_seconds) {
  const auto elapsed = static_cast<float>(elapsed_seconds);
  int first_row = grid_.height;
  int last_row = -1;
  for (int y = 0, index = 0; y < grid_.height; ++y) {
    for (int x = 0; x < grid_.width; ++x, ++index) {
      Cell& cell = cells_[index];
      cell.since_jump += elapsed;
      cell.since_turn += elapsed;
      cell.since_carry += elapsed;
      cell.is_covered = false;
      if (jumps[index] != 0 && is_in_line_of_text(jumps, x, y)) note_jump(cell, jumps[index]);
      if (!is_clock(cell)) continue;
      if (cell.since_jump > kForgettingSeconds) cell.turns = 0;
      first_row = std::min(first_row, y);
      last_row = y;
    }
  }
  for (int y = first_row; y <= last_row; ++y) cover_row(y);
}

bool ClockFinder::take_carry(int x, int y) {
  Cell& cell = cells_[y * grid_.width + x];
  if (cell.since_carry < kLeastCarrySeconds) return cell.since_carry <= kSettlingSeconds;
  const int reach = grid_.width / kCarryReachOnePartIn;
  const int rows = (text_rows() + 1) / 2;
  for (int row = std::max(y - rows, 0); row <= std::min(y + rows, grid_.height - 1); ++row) {
    for (int column = std::max(x - reach, 0); column <= std::min(x + reach, grid_.width - 1); ++column) {
      const Cell& other = cells_[row * grid_.width + column];
      if (!is_clock(other) || other.since_jump > kSettlingSeconds) continue;
      cell.since_carry = 0;
      return true;
    }
  }
  return false;
}

}  // namespace thimble::streams
