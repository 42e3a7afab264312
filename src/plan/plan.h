// Everything that a run of a program needs decided: algorithms, the order of the steps, and the address of each row.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "plan/workload.h"

namespace thimble::plan {

struct Plan {
  std::vector<StagePlan> stages;
  std::vector<Step> steps;
  std::vector<std::size_t> row_offsets;   // In the arena, for each row of the table.
  std::vector<std::size_t> read_offsets;  // In the arena, for each step that reads its weights.
  // The arena starts with a workspace for each thread.
  std::size_t workspace_bytes = 0;
  std::size_t arena_bytes = 0;
  double time_ns = 0;  // By the cost model.

  // What the steps take, and the rows: each has an offset here and a pointer in the table of a run.
  std::size_t bookkeeping_bytes() const {
    return steps.size() * sizeof(Step) + (2 * row_offsets.size() + read_offsets.size()) * sizeof(void*);
  }
};

// `scheduler` is that of the workload's dataflow.
Plan make_plan(const Workload& workload, const Scheduler& scheduler, std::vector<StagePlan> stages);

// The most bytes that are live at once, with the workspaces and without streamed weights. No arena for these bands is
// smaller.
std::size_t peak_live_bytes(const Workload& workload, const Scheduler& scheduler, std::span<const StagePlan> stages);

}  // namespace thimble::plan
