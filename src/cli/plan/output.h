// The forms in which `thimble plan` shows a plan.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "report/table.h"
#include "tasks/forecast.h"

namespace thimble::cli {

struct PlanView {
  std::string model;
  std::string command;           // The one whose memory is predicted: "detect", "classify" or "run".
  std::size_t budget_bytes = 0;  // 0 for none.
  Precision precision = Precision::full;
  tasks::Forecast plan;
};

std::string plan_text(const PlanView& view);
std::string plan_json(const PlanView& view);
std::string plan_html(const PlanView& view);

// What the text and the page both show.

struct PeakPart {
  std::string name;
  std::size_t bytes;
  std::string content;
};

// These add up to the predicted peak.
std::vector<PeakPart> peak_parts(const PlanView& view);
// The command, the input, the threads, the instruction set, the precision and the budget.
std::string plan_conditions(const PlanView& view);
// A sentence. Empty if the model has nothing to compute.
std::string types_summary(const tasks::Forecast& plan);
// Empty if the model has nothing to compute.
std::string fullest_moment(const tasks::Forecast& plan);
report::Table holder_table(const tasks::Forecast& plan);
report::Table layer_table(const tasks::Forecast& plan);
std::string_view layer_columns_explained(const tasks::Forecast& plan);
// A sentence on what a GPU's figures leave out. Empty on the CPU.
std::string beyond_the_peak(const tasks::Forecast& plan);

}  // namespace thimble::cli
