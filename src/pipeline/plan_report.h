// A plan described for people: where the bytes go, layer by layer and over time.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "pipeline/session.h"

namespace thimble::pipeline {

using engine::LayerReport;

struct PlanReport : engine::PlanReport {
  struct Tradeoff {
    std::size_t budget_bytes = 0;  // The least that allows it.
    double modelled_ns = 0;
  };

  std::size_t code_bytes = 0;
  std::size_t buffer_bytes = 0;
  std::size_t predicted_peak_bytes = 0;
  std::size_t smallest_budget_bytes = 0;
};

// Of an option that the session has just chosen or prepared.
PlanReport report_plan(const Session& session, const plan::Option& option);

// The curve of time against budget, smallest first. It tries every plan, which takes some tens of milliseconds.
std::vector<PlanReport::Tradeoff> report_tradeoffs(const Session& session);

}  // namespace thimble::pipeline
