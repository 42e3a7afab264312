// How full the arena is as a plan runs, and what fills it at the peak.
#pragma once

#include <cstddef>
#include <vector>

#include "plan/plan.h"

namespace thimble::plan {

struct Occupancy {
  struct Holder {
    int buffer = 0;  // An index into Dataflow::buffers.
    std::size_t bytes = 0;
  };

  std::vector<std::size_t> live_bytes;  // For each step, without the workspaces.
  std::size_t peak_step = 0;
  std::vector<Holder> holders;  // At that step, largest first.
};

Occupancy occupancy_of(const Dataflow& flow, const Plan& plan);

}  // namespace thimble::plan
