#include "vision/assignment.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace thimble::vision {

Assignment::Assignment(std::size_t most_items) {
  columns_.reserve(most_items);
  row_potentials_.reserve(most_items);
  result_.reserve(most_items);
}

// Dijkstra's search from `row` to a free column, on costs that the potentials keep from being negative.
void Assignment::place(int row, FunctionRef<double(int, int)> cost) {
  for (Column& column : columns_) column = {column.potential, HUGE_VAL, column.row};
  int last = kUnpaired;
  for (int from = row; from != kUnpaired; from = columns_[last].row) {
    int nearest = kUnpaired;
    for (int index = 0; index < std::ssize(columns_); ++index) {
      Column& column = columns_[index];
      if (column.is_reached) continue;
      const double distance = cost(from, index) - row_potentials_[from] - column.potential;
      if (distance < column.distance) {
        column.distance = distance;
        column.previous = last;
      }
      // Most pairs tie at the limit, and a free column among them ends the search.
      if (nearest == kUnpaired || column.distance < columns_[nearest].distance ||
          (column.distance == columns_[nearest].distance && column.row == kUnpaired)) {
        nearest = index;
      }
    }
    const double step = columns_[nearest].distance;
    row_potentials_[row] += step;
    for (Column& column : columns_) {
      if (column.is_reached) {
        row_potentials_[column.row] += step;
        column.potential -= step;
      } else {
        column.distance -= step;
      }
    }
    columns_[last = nearest].is_reached = true;
  }
  for (; last != kUnpaired; last = columns_[last].previous) {
    const int previous = columns_[last].previous;
    columns_[last].row = previous != kUnpaired ? columns_[previous].row : row;
  }
}

std::span<const int> Assignment::solve(int rows, int columns, FunctionRef<float(int, int)> cost, float limit) {
  THIMBLE_CHECK(rows >= 0 && columns >= 0 && std::cmp_less_equal(std::max(rows, columns), columns_.capacity()));
  // Every row needs a column, so there are spare ones that cost the limit.
  columns_.assign(std::max(rows, columns), {});
  row_potentials_.assign(rows, 0);
  const auto limited = [&](int row, int column) -> double {
    const float value = column < columns ? cost(row, column) : limit;
    return value < limit ? value : limit;
  };
  for (int row = 0; row < rows; ++row) place(row, limited);
  result_.assign(rows, kUnpaired);
  for (int column = 0; column < columns; ++column) {
    const int row = columns_[column].row;
    if (row != kUnpaired && cost(row, column) < limit) result_[row] = column;
  }
  return result_;
}

}  // namespace thimble::vision
