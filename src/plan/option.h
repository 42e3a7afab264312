// The ways in which an engine can run one program, as those who share out a budget see them.
#pragma once

#include <cstddef>

namespace thimble::plan {

// What tells one of a program's plans from another. plan/planner.h explains them.
struct Dials {
  int band_level = 0;    // From one row a step, at 0, to whole tensors.
  int upgrades = 0;      // How many times a stage has turned to a faster way that keeps more weights in memory.
  bool streams = false;  // Whether the upgrades start from weights that are read from their file for each step.

  bool operator==(const Dials&) const = default;
};

// A plan's price.
struct Option {
  Dials dials;
  double time_ns = 0;  // By the engine's cost model, and 0 if it has none.
  std::size_t weight_bytes = 0;
  std::size_t arena_bytes = 0;  // With the plan's own tables.

  std::size_t bytes() const { return weight_bytes + arena_bytes; }
};

}  // namespace thimble::plan
