// The cheapest pairing of two sets, by the Hungarian method with shortest augmenting paths. Costs are asked for as they
// are needed, so its memory grows only with the number of items. Where few pairs compete, as when boxes are followed
// from frame to frame, most paths end at their first step, and it takes about one cost for each pair.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/function_ref.h"

namespace thimble::vision {

class Assignment {
 public:
  static constexpr int kUnpaired = -1;
  static constexpr std::size_t kBytesPerItem = 40;

  // Only this allocates.
  explicit Assignment(std::size_t most_items);

  // The column for each row, until the next call. Leaving a row or column out is as dear as a pair that costs `limit`,
  // and no pair that costs so much is made.
  std::span<const int> solve(int rows, int columns, FunctionRef<float(int row, int column)> cost, float limit);

 private:
  struct Column {
    double potential = 0;
    double distance = 0;  // From the row that is being placed.
    int row = kUnpaired;
    int previous = kUnpaired;  // The column before it on the shortest path.
    bool is_reached = false;
  };

  void place(int row, FunctionRef<double(int, int)> cost);

  std::vector<Column> columns_;
  std::vector<double> row_potentials_;
  std::vector<int> result_;
};

}  // namespace thimble::vision
