// A plan described for people: where the bytes go, layer by layer and over time.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "pipeline/session.h"

namespace thimble::pipeline {

struct LayerReport {
  std::string name;
  std::string operators;
  std::string algorithm;
  int rows = 0;
  int band_rows = 0;
  int steps = 0;
  bool is_banded = true;       // False for a node that runs on whole tensors.
  bool is_tuned = true;        // False for one that runs on its plain implementation.
  std::size_t live_bytes = 0;  // The most that the arena holds while it runs.
  std::size_t weight_bytes = 0;
  double multiply_adds = 0;
  double modelled_ns = 0;
};

struct PlanReport {
  struct Moment {
    int layer = 0;
    double end_ns = 0;  // By the cost model.
    std::size_t live_bytes = 0;
  };
  struct Holder {
    std::string tensor;
    std::size_t bytes = 0;
  };
  struct Tradeoff {
    std::size_t budget_bytes = 0;  // The least that allows it.
    double modelled_ns = 0;
  };

  std::string target;  // The instruction set.
  int threads = 1;
  std::vector<graph::Shape> input_shapes;
  std::vector<LayerReport> layers;  // One for each of the program's stages.

  // These four add up to the peak. All but the code are upper bounds.
  std::size_t code_bytes = 0;  // With the graph, the plan's tables and the stacks.
  std::size_t weight_bytes = 0;
  std::size_t arena_bytes = 0;
  std::size_t buffer_bytes = 0;  // Decoding and candidate boxes, or input tensors.
  std::size_t predicted_peak_bytes = 0;

  std::size_t shared_weight_bytes = 0;  // The part of the weights that is mapped from a packed file.
  std::size_t workspace_bytes = 0;      // The part of the arena that the threads work in.
  std::size_t smallest_budget_bytes = 0;
  double modelled_ns = 0;

  std::vector<Moment> timeline;  // One for each step.
  std::size_t peak_moment = 0;
  std::vector<Holder> holders;  // At the peak, largest first.
};

// Of an option that the session has just chosen or prepared.
PlanReport report_plan(const Session& session, const plan::Option& option);

// The curve of time against budget, smallest first. It tries every plan, which takes some tens of milliseconds.
std::vector<PlanReport::Tradeoff> report_tradeoffs(const Session& session);

}  // namespace thimble::pipeline
