#include "cpu/report.h"

#include <algorithm>

#include "cpu/weight_stream.h"
#include "plan/occupancy.h"
#include "program/narrow.h"

namespace thimble::cpu {
namespace {

engine::LayerReport report_layer(const CompiledProgram& compiled, std::size_t index, const plan::StagePlan& plan,
                                 const model::WeightStore& store) {
  const plan::Workload& workload = compiled.workload();
  const program::Stage& stage = compiled.program().stages[index];
  const plan::Method& method = workload.methods[index][plan.method];
  const int rows = workload.flow.stages[index].rows();
  const graph::Graph& graph = compiled.program().graph;
  std::vector<program::WeightSpec> kept = method.weights;
  std::erase_if(kept, [&](const auto& spec) { return plan.read_bytes > 0 && store.extent_of(graph, spec); });
  return {.name = stage.name,
          .operators = stage.operators,
          .algorithm = method.name,
          .rows = rows,
          .band_rows = plan.band_rows,
          .is_banded = rows > 1,
          .is_tuned = method.is_tuned,
          .weight_bytes = store.bytes_for(graph, kept).resident(),
          .multiply_adds = method.multiply_adds,
          .modelled_ns = workload.stage_ns(index, plan, workload.flow.traffic_per_row(index)),
          .types = program::describe_types(stage)};
}

void report_occupancy(const CompiledProgram& compiled, const plan::Plan& plan, engine::PlanReport& report) {
  const plan::Dataflow& flow = compiled.workload().flow;
  const plan::Occupancy occupancy = plan::occupancy_of(flow, plan);
  double now_ns = 0;
  report.timeline.reserve(plan.steps.size());
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    engine::LayerReport& layer = report.layers[plan.steps[i].stage];
    const std::size_t live_bytes = occupancy.live_bytes[i] + report.workspace_bytes;
    ++layer.steps;
    layer.read_bytes += plan.stages[plan.steps[i].stage].read_bytes;
    report.read_bytes += plan.stages[plan.steps[i].stage].read_bytes;
    layer.live_bytes = std::max(layer.live_bytes, live_bytes);
    now_ns += layer.modelled_ns * plan.steps[i].rows.count() / layer.rows;
    report.timeline.push_back({plan.steps[i].stage, now_ns, live_bytes});
  }
  report.peak_moment = occupancy.peak_step;
  for (const plan::Occupancy::Holder& holder : occupancy.holders) {
    const graph::TensorId tensor = flow.buffers[holder.buffer].tensor;
    report.holders.push_back(
        {tensor != graph::kNone ? compiled.program().graph.tensor(tensor).name : "scratch", holder.bytes});
  }
  if (plan.steps.empty()) return;
  if (const std::size_t bytes = plan.stages[plan.steps[occupancy.peak_step].stage].read_bytes; bytes > 0) {
    report.holders.insert(
        std::ranges::upper_bound(report.holders, bytes, std::greater(), &engine::PlanReport::Holder::bytes),
        {"streamed weights", bytes});
  }
}

}  // namespace

engine::PlanReport report_plan(const CompiledProgram& compiled, const plan::Option& option, const plan::Plan& plan,
                               const model::WeightStore& store) {
  const graph::Graph& graph = compiled.program().graph;
  const plan::Workload& workload = compiled.workload();
  const WeightStream stream(compiled, plan.stages, store);
  const std::size_t mapped_bytes = store.bytes_for(graph, stream.others_of(workload.weights_of(plan.stages))).mapped;
  engine::PlanReport report{.target = compiled.kernels().name,
                            .threads = workload.threads,
                            .weight_bytes = option.weight_bytes,
                            .arena_bytes = option.arena_bytes - plan.bookkeeping_bytes(),
                            .bookkeeping_bytes = plan.bookkeeping_bytes(),
                            .shared_weight_bytes = std::min(mapped_bytes, option.weight_bytes),
                            .workspace_bytes = plan.workspace_bytes * workload.threads,
                            .modelled_ns = plan.time_ns};
  for (const graph::Port& port : graph.inputs) report.input_shapes.push_back(graph.tensor(port.tensor).shape);
  report.layers.reserve(plan.stages.size());
  for (std::size_t i = 0; i < plan.stages.size(); ++i) {
    report.layers.push_back(report_layer(compiled, i, plan.stages[i], store));
  }
  report_occupancy(compiled, plan, report);
  return report;
}

}  // namespace thimble::cpu
