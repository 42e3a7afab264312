// Everything that a run of a program needs decided: algorithms, the order of the steps, and the address of each row.
#pragma once

#include <cstddef>
#include <vector>

#include "plan/schedule.h"

namespace thimble::plan {

struct Plan {
  std::vector<Pace> paces;  // For each stage.
  std::vector<Step> steps;
  std::vector<std::size_t> row_offsets;  // In the arena, for each row of the table.
  // The arena starts with a workspace for each thread.
  std::size_t workspace_bytes = 0;
  std::size_t arena_bytes = 0;
  double time_ns = 0;  // By the cost model.

  // What the plan itself and its table of rows take.
  std::size_t bookkeeping_bytes() const { return steps.size() * sizeof(Step) + row_offsets.size() * 2 * sizeof(void*); }
};

Plan make_plan(const Program& program, const Scheduler& scheduler, std::vector<Pace> paces);

// The most bytes that are live at once, workspaces included. No arena for these paces is smaller.
std::size_t peak_live_bytes(const Program& program, const Scheduler& scheduler, std::span<const Pace> paces);

// The blocks of weights, stage by stage, with repeats where stages share one.
std::vector<ops::WeightSpec> weights_of(const Program& program, std::span<const Pace> paces);

// What each step costs whatever its height, and what a whole stage does.
double step_overhead_ns(const ops::Variant& variant, int threads);
double stage_ns(const ops::Stage& stage, Pace pace, std::size_t row_bytes, int threads);

// What a stage reads and writes for each row of its output.
std::size_t traffic_per_row(const Program& program, const ops::Stage& stage);

}  // namespace thimble::plan
