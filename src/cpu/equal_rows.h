// The padding above and below a letterboxed picture is rows that are all alike, and so are the rows that layers make
// from them, until the picture or the border comes into their windows. In a 16:9 frame on a square input that is a
// third of the early layers' work. Of each run of such rows, a step computes one and copies it.
//
// For example, if rows 0 to 139 of the input are padding, a 3 x 3 layer of stride 2 makes equal rows from 1 to 69. Its
// row 0 sees the zeros above the image, and its row 70 sees the picture. Each later window shortens the run again.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "plan/schedule.h"

namespace thimble::cpu {

class EqualRows {
 public:
  using Runs = std::array<conv::Rows, 2>;  // Above the picture and below it. Either can be empty.

  // Both must outlive this.
  EqualRows(const plan::Dataflow& flow, std::span<const plan::StagePlan> plans);

  // Follows the input's runs through the program, unless they are the same as last time. Allocates nothing.
  void update(const Runs& padding);

  // Each starts and ends at a multiple of the stage's row_multiple.
  const Runs& of_stage(int stage) const { return stages_[stage]; }

 private:
  bool reads_only_run(const plan::Footprint& stage, int y, int run) const;

  const plan::Dataflow& flow_;
  const std::span<const plan::StagePlan> plans_;
  Runs padding_{};
  std::vector<Runs> stages_;
  std::vector<Runs> buffers_;  // In terms of the row table.
};

}  // namespace thimble::cpu
