#include "pipeline/plan_report.h"

namespace thimble::pipeline {

PlanReport report_plan(const Session& session, const plan::Option& option) {
  const Overhead& overhead = session.overhead();
  PlanReport report{session.planner().report(option)};
  report.code_bytes = overhead.code_bytes - overhead.idle_code_bytes + report.bookkeeping_bytes;
  report.buffer_bytes = overhead.buffer_bytes;
  report.predicted_peak_bytes = overhead.expected_bytes() + option.bytes();
  report.smallest_budget_bytes = budget_for(session.planner().smallest(), overhead);
  return report;
}

std::vector<PlanReport::Tradeoff> report_tradeoffs(const Session& session) {
  std::vector<PlanReport::Tradeoff> tradeoffs;
  for (const plan::Option& option : session.planner().frontier()) {
    const std::size_t budget_bytes = budget_for(option, session.overhead());
    if (!tradeoffs.empty() && tradeoffs.back().budget_bytes == budget_bytes) tradeoffs.pop_back();
    tradeoffs.push_back({budget_bytes, option.time_ns});
  }
  return tradeoffs;
}

}  // namespace thimble::pipeline
