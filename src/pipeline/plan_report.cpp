#include "pipeline/plan_report.h"

#include <algorithm>

#include "plan/occupancy.h"

namespace thimble::pipeline {
namespace {

LayerReport report_layer(const Session& session, const ops::Stage& stage, plan::Pace pace) {
  const program::Program& program = session.program();
  const ops::Variant& variant = stage.variants[pace.variant];
  return {.name = stage.name,
          .operators = stage.operators,
          .algorithm = variant.algorithm,
          .rows = stage.rows(),
          .band_rows = pace.band_rows,
          .is_banded = stage.rows() > 1,
          .is_tuned = variant.is_tuned,
          .weight_bytes = session.network()->weights.bytes_for(program.graph, variant.weights).resident(),
          .multiply_adds = stage.multiply_adds,
          .modelled_ns = plan::stage_ns(stage, pace, plan::traffic_per_row(program, stage), program.threads)};
}

void report_occupancy(const program::Program& program, const plan::Plan& plan, PlanReport& report) {
  const plan::Occupancy occupancy = plan::occupancy_of(program, plan);
  double now_ns = 0;
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    LayerReport& layer = report.layers[plan.steps[i].stage];
    const std::size_t live_bytes = occupancy.live_bytes[i] + report.workspace_bytes;
    ++layer.steps;
    layer.live_bytes = std::max(layer.live_bytes, live_bytes);
    now_ns += layer.modelled_ns * plan.steps[i].rows.count() / layer.rows;
    report.timeline.push_back({plan.steps[i].stage, now_ns, live_bytes});
  }
  report.peak_moment = occupancy.peak_step;
  for (const plan::Occupancy::Holder& holder : occupancy.holders) {
    const graph::TensorId tensor = program.buffers[holder.buffer].tensor;
    report.holders.push_back({tensor != graph::kNone ? program.graph.tensor(tensor).name : "scratch", holder.bytes});
  }
}

}  // namespace

PlanReport report_plan(const Session& session, const plan::Option& option) {
  const program::Program& program = session.program();
  const plan::Plan plan = session.planner().make(option.choice);
  const Overhead& overhead = session.overhead();
  PlanReport report{.target = program.kernels->name,
                    .threads = program.threads,
                    .code_bytes = overhead.code_bytes - overhead.idle_code_bytes + plan.bookkeeping_bytes(),
                    .weight_bytes = option.weight_bytes,
                    .arena_bytes = option.arena_bytes - plan.bookkeeping_bytes(),
                    .buffer_bytes = overhead.buffer_bytes,
                    .predicted_peak_bytes = overhead.expected_bytes() + option.bytes(),
                    .workspace_bytes = plan.workspace_bytes * program.threads,
                    .smallest_budget_bytes = budget_for(session.planner().smallest(), overhead),
                    .modelled_ns = plan.time_ns};
  const std::size_t mapped =
      session.network()->weights.bytes_for(program.graph, plan::weights_of(program, plan.paces)).mapped;
  report.shared_weight_bytes = std::min(mapped, option.weight_bytes);
  for (const graph::Port& port : program.graph.inputs)
    report.input_shapes.push_back(program.graph.tensor(port.tensor).shape);
  for (std::size_t i = 0; i < program.stages.size(); ++i)
    report.layers.push_back(report_layer(session, *program.stages[i], plan.paces[i]));
  report_occupancy(program, plan, report);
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
