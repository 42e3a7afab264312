#include "cpu/executor.h"

#include <chrono>
#include <cstring>
#include <utility>

#include "base/float_mode.h"
#include "vision/letterbox_rows.h"

namespace thimble::cpu {
namespace {

EqualRows::Runs padding_of(const vision::Letterbox* letterbox) {
  if (letterbox == nullptr) return {};
  const vision::Covered covered = vision::covered_area(*letterbox);
  return {{{0, covered.top}, {covered.top + covered.height, letterbox->target.height}}};
}

}  // namespace

Executor::Executor(const CompiledProgram& compiled, plan::Plan plan, std::vector<model::Block> weights,
                   WeightStream stream)
    : compiled_(compiled),
      plan_(std::move(plan)),
      weights_(std::move(weights)),
      stream_(std::move(stream)),
      arena_(plan_.arena_bytes),
      shapes_(compiled.program().shape_slots),
      equal_rows_(compiled.workload().flow, plan_.stages) {
  arena_.name("arena");
  arena_.touch();
  table_.reserve(plan_.row_offsets.size());
  for (const std::size_t offset : plan_.row_offsets) table_.push_back(arena_.data() + offset);
  std::size_t kept = 0;
  for (std::size_t stage = 0; stage < plan_.stages.size(); ++stage) {
    first_weight_.push_back(weight_data_.size());
    const std::size_t count = compiled.workload().methods[stage][plan_.stages[stage].method].weights.size();
    for (std::size_t i = 0; i < count; ++i)
      weight_data_.push_back(stream_.has(weight_data_.size()) ? nullptr : weights_.at(kept++).get());
  }
  THIMBLE_CHECK(kept == weights_.size());
}

void Executor::run_step(const plan::Step& step, const Context& context) const {
  const Stage& stage = compiled_.stage(step.stage);
  conv::Rows left = step.rows;
  for (const conv::Rows run : equal_rows_.of_stage(step.stage)) {
    const conv::Rows equal{std::max(run.begin, left.begin), std::min(run.end, left.end)};
    if (equal.count() < 2) continue;
    // Winograd makes a whole tile of rows, and rounds each its own way. All but the first are overwritten with the rest
    // of the run, or the result would depend on where a band starts.
    stage.run({left.begin, equal.begin + context.method.row_multiple}, context);
    const int first_row = compiled_.workload().flow.stages[step.stage].writes[0];
    const conv::RowTable rows = context.table + first_row + equal.begin;
    const std::size_t bytes = context.buffers.holding(first_row).row_bytes;
    const double copying_ns = 2 * conv::fetch_ns(static_cast<double>(bytes)) * equal.count();  // In, and out.
    context.workers.share(equal.count() - 1, copying_ns, [&](int begin, int end, std::byte* /*workspace*/) {
      for (int row = begin + 1; row <= end; ++row) std::memcpy(rows[row], rows[0], bytes);
    });
    left.begin = equal.end;
  }
  if (left.count() > 0) stage.run(left, context);
}

void Executor::run(const engine::Run& run, ThreadPool& pool) {
  const FloatModeScope without_subnormals(FloatMode::current().flushing_subnormals());
  const std::vector<int>& input_rows = compiled_.program().input_rows;
  const plan::Workload& workload = compiled_.workload();
  THIMBLE_CHECK(run.tensors.size() == input_rows.size() && pool.threads() == workload.threads);
  THIMBLE_CHECK(run.stage_ns.empty() || run.stage_ns.size() >= plan_.stages.size());
  // The table has one type of pointer. No stage writes to an input.
  for (std::size_t i = 0; i < input_rows.size(); ++i) {
    table_[input_rows[i]] = static_cast<std::byte*>(const_cast<void*>(run.tensors[i]));
  }
  equal_rows_.update(padding_of(run.letterbox));

  using Clock = std::chrono::steady_clock;
  const conv::Workers workers{pool, arena_.data(), plan_.workspace_bytes};
  BoxCollector boxes(run);
  Clock::time_point before = run.stage_ns.empty() ? Clock::time_point() : Clock::now();
  auto read_offset = plan_.read_offsets.begin();
  for (const plan::Step& step : plan_.steps) {
    const int method = plan_.stages[step.stage].method;
    const std::size_t first_weight = first_weight_[step.stage];
    const std::span weights(weight_data_.data() + first_weight, workload.methods[step.stage][method].weights.size());
    if (plan_.stages[step.stage].read_bytes > 0)
      stream_.read(first_weight, weights, arena_.data() + *read_offset++, workers);
    const int scratch_row = workload.flow.stages[step.stage].scratch_row;
    run_step(step, {.table = table_.data(),
                    .buffers = workload.flow.buffers,
                    .workers = workers,
                    .run = run,
                    .boxes = boxes,
                    .shapes = shapes_.data(),
                    .method_index = method,
                    .method = workload.methods[step.stage][method],
                    .weights = weights.data(),
                    .scratch = scratch_row >= 0 ? table_[scratch_row] : nullptr});
    if (run.stage_ns.empty()) continue;
    const Clock::time_point after = Clock::now();
    run.stage_ns[step.stage] += std::chrono::duration<double, std::nano>(after - std::exchange(before, after)).count();
  }
}

ops::TensorRef Executor::output(std::size_t index) const {
  const program::Program& program = compiled_.program();
  THIMBLE_CHECK(index < program.outputs.size());
  const program::Operand& output = program.outputs[index];
  const graph::Tensor& tensor = program.graph.tensor(output.tensor);
  return {tensor.type, output.shape_slot >= 0 ? shapes_[output.shape_slot] : tensor.shape, table_[output.row]};
}

}  // namespace thimble::cpu
