// Everything that a run of a program needs decided: algorithms, the order of the steps, and the address of each row.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "plan/workload.h"

namespace thimble::plan {

// Each row has an offset in the plan and a pointer in the table of a run.
inline std::size_t table_bytes(std::size_t steps, std::size_t rows, std::size_t reads) {
  return steps * sizeof(Step) + (2 * rows + reads) * sizeof(void*);
}

struct Plan {
  std::vector<StagePlan> stages;
  std::vector<Step> steps;
  std::vector<std::size_t> row_offsets;   // In the arena, for each row of the table.
  std::vector<std::size_t> read_offsets;  // In the arena, for each step that reads its weights.
  // The arena starts with a workspace for each thread.
  std::size_t workspace_bytes = 0;
  std::size_t arena_bytes = 0;
  double time_ns = 0;  // By the cost model.

  std::size_t bookkeeping_bytes() const { return table_bytes(steps.size(), row_offsets.size(), read_offsets.size()); }
};

// `scheduler` is that of the workload's dataflow.
Plan make_plan(const Workload& workload, const Scheduler& scheduler, std::vector<StagePlan> stages);

struct PlanSize {
  std::size_t arena_bytes = 0;
  std::size_t bookkeeping_bytes = 0;
};

// What make_plan() would give. It keeps no tables, so trying a plan that is far too large takes little memory.
PlanSize measure_plan(const Workload& workload, const Scheduler& scheduler, std::span<const StagePlan> stages);

// The most bytes that are live at once, with the workspaces and without streamed weights. No arena for these bands is
// smaller.
std::size_t peak_live_bytes(const Workload& workload, const Scheduler& scheduler, std::span<const StagePlan> stages);

}  // namespace thimble::plan
