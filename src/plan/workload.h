// What an engine tells the planner: the program's dataflow, and what each way of running each stage would cost. The
// planner alone decides methods, bands and offsets, and needs to know nothing else of the stages.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "conv/cost.h"
#include "plan/schedule.h"
#include "program/weights.h"

namespace thimble::plan {

// One way to run a stage.
struct Method {
  const char* name = "";  // For people, such as "winograd4".
  conv::Cost cost;
  double multiply_adds = 0;         // Of the whole stage, as its definition counts them. For people too.
  std::size_t workspace_bytes = 0;  // For each thread.
  int row_multiple = 1;             // Within an image, a band must start at a multiple of this.
  std::vector<program::WeightSpec> weights;
  bool uses_threads = true;
  bool is_tuned = true;  // False for a plain loop.
};

// What reading so many bytes of weights from the page cache takes one thread.
double reading_ns(std::size_t bytes);

struct Workload {
  Dataflow flow;
  // For each stage. The first has the smallest weights, and where there are several, each has just one block.
  std::vector<std::vector<Method>> methods;
  int threads = 1;

  // With the band held between the least that the method allows and the stage's height.
  StagePlan stage_plan(std::size_t stage, int method, int band_rows, std::size_t read_bytes = 0) const {
    const int multiple = methods[stage][method].row_multiple;
    return {method, std::min(std::max(band_rows, multiple), flow.stages[stage].rows()), multiple, read_bytes};
  }

  // The blocks of weights, stage by stage, with repeats where stages share one.
  std::vector<program::WeightSpec> weights_of(std::span<const StagePlan> stages) const;

  // What each step costs whatever its height, and what a whole stage does. `traffic` is its
  // Dataflow::traffic_per_row().
  double step_overhead_ns(const Method& method, std::size_t read_bytes) const;
  double stage_ns(std::size_t stage, const StagePlan& plan, std::size_t traffic) const;
};

}  // namespace thimble::plan
