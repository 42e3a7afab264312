// Where a job's memory will go, found by the same calls as a real run makes, short of loading. Made in the same
// program, its own code and heap stand for the run's.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engine/plan_report.h"
#include "tasks/detect.h"

namespace thimble::tasks {

enum class TaskKind { detect, classify, tensors };

// The code and the buffers, with the report's weights and arena, add up to the peak. All but the code are bounds.
struct Forecast : engine::PlanReport {
  struct Tradeoff {
    std::size_t budget_bytes = 0;  // The least that allows it.
    double modelled_ns = 0;
  };

  TaskKind kind = TaskKind::tensors;
  std::size_t code_bytes = 0;    // With the graph, the plan's tables and the stacks.
  std::size_t buffer_bytes = 0;  // All claims: decoding and candidate boxes, or input tensors.
  std::size_t predicted_peak_bytes = 0;
  std::size_t smallest_budget_bytes = 0;
  std::vector<Tradeoff> tradeoffs;  // The curve of time against budget, smallest first.

  // If it is, all of these figures are of the GPU's memory, and the only code is the plan's tables.
  bool is_on_gpu = false;
  std::size_t context_bytes = 0;  // As engine::Usage's. It is no part of the peak.
};

// As `kind`, or else as the first of a detector and a classifier that the model is. If it is neither, that throws
// where `needs_pictures`, and otherwise gives nothing. A null `picture` stands for a usual one. Throws BudgetError.
std::optional<Forecast> forecast_pictures(const Context& context, const model::NetworkPtr& network,
                                          std::optional<TaskKind> kind, bool needs_pictures,
                                          const DetectOptions& options, const media::Picture* picture);

// For a caller that also holds the inputs.
Forecast forecast_tensors(const Context& context, const model::NetworkPtr& network,
                          std::span<const graph::Shape> input_shapes);

// If the model is a detector, closes the ledger with the option that detecting a usual picture would get. A benchmark
// from tensor to tensor can then time that, though its whole input and output would take most of the budget.
// It is for the CPU, since a GPU has one plan.
void close_as_for_detecting(const Context& context, const model::NetworkPtr& network, const DetectOptions& options);

}  // namespace thimble::tasks
