// The padding above and below a letterboxed picture is rows that are all alike, and so are the rows that layers make
// from them, until the picture or the border comes into their windows. In a 16:9 frame on a square input that is a
// third of the early layers' work. Of each run of such rows, a step computes one and copies it.
#pragma once

#include <array>
#include <vector>

#include "plan/plan.h"

namespace thimble::runtime {

class EvenRows {
 public:
  using Runs = std::array<conv::Rows, 2>;  // Above the picture and below it. Either can be empty.

  // Both must outlive this.
  EvenRows(const plan::Program& program, const std::vector<plan::Pace>& paces);

  // Follows the input's runs through the program, unless they are the same as last time. Allocates nothing.
  void update(const Runs& padding);

  // Each starts and ends at a multiple of the stage's row_multiple.
  const Runs& of_stage(int stage) const { return stages_[stage]; }

 private:
  bool reads_only_run(const ops::Stage& stage, int y, int run) const;

  const plan::Program& program_;
  const std::vector<plan::Pace>& paces_;
  Runs padding_{};
  std::vector<Runs> stages_;
  std::vector<Runs> buffers_;  // In terms of the row table.
};

}  // namespace thimble::runtime
