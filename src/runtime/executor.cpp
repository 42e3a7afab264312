#include "runtime/executor.h"

#include <chrono>
#include <cstring>

#include "base/error.h"

namespace thimble::runtime {

Executor::Executor(const plan::Program& program, plan::Plan plan, std::vector<Block> weights)
    : program_(program),
      plan_(std::move(plan)),
      weights_(std::move(weights)),
      arena_(plan_.arena_bytes),
      shapes_(program.shape_slots),
      even_rows_(program, plan_.paces) {
  arena_.name("arena");
  arena_.touch();
  table_.reserve(plan_.row_offsets.size());
  for (const std::size_t offset : plan_.row_offsets) table_.push_back(reinterpret_cast<float*>(arena_.data() + offset));
  for (const Block& block : weights_) weight_data_.push_back(block.get());
  std::size_t count = 0;
  for (std::size_t stage = 0; stage < program.stages.size(); ++stage) {
    first_weight_.push_back(count);
    count += program.stages[stage]->variants[plan_.paces[stage].variant].weights.size();
  }
  THIMBLE_CHECK(count == weights_.size());
}

void Executor::run_step(const plan::Step& step, const ops::Context& context) const {
  const ops::Stage& stage = *program_.stages[step.stage];
  conv::Rows left = step.rows;
  for (const conv::Rows run : even_rows_.of_stage(step.stage)) {
    const conv::Rows even{std::max(run.begin, left.begin), std::min(run.end, left.end)};
    if (even.count() < 2) continue;
    // Winograd rounds each row of a tile its own way. Copying over those too keeps the result the same for any band.
    stage.run({left.begin, even.begin + stage.variants[context.variant].row_multiple}, context);
    float* const* rows = context.table + stage.writes[0] + even.begin;
    const std::size_t bytes = program_.buffers[program_.buffer_at(stage.writes[0])].row_bytes;
    const double copying_ns = 2 * conv::fetch_ns(static_cast<double>(bytes)) * even.count();
    context.workers.share(even.count() - 1, copying_ns, [&](int begin, int end, std::byte* /*workspace*/) {
      for (int row = begin + 1; row <= end; ++row) std::memcpy(rows[row], rows[0], bytes);
    });
    left.begin = even.end;
  }
  if (left.count() > 0) stage.run(left, context);
}

void Executor::run(std::span<const void* const> inputs, const ops::Streams& streams, ThreadPool& pool,
                   std::span<double> stage_ns) {
  THIMBLE_CHECK(inputs.size() == program_.input_rows.size() && pool.threads() == program_.threads);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    table_[program_.input_rows[i]] = static_cast<float*>(const_cast<void*>(inputs[i]));

  even_rows_.update(streams.padding);

  using Clock = std::chrono::steady_clock;
  const conv::Workers workers{pool, arena_.data(), plan_.workspace_bytes};
  Clock::time_point before = stage_ns.empty() ? Clock::time_point() : Clock::now();
  for (const plan::Step& step : plan_.steps) {
    const ops::Context context{table_.data(),  workers, weight_data_.data() + first_weight_[step.stage],
                               shapes_.data(), streams, plan_.paces[step.stage].variant};
    run_step(step, context);
    if (stage_ns.empty()) continue;
    const Clock::time_point after = Clock::now();
    stage_ns[step.stage] += std::chrono::duration<double, std::nano>(after - std::exchange(before, after)).count();
  }
}

ops::TensorRef Executor::output(std::size_t index) const {
  const ops::Operand& output = program_.outputs[index];
  return {output.type, output.shape_slot >= 0 ? shapes_[output.shape_slot] : output.shape, table_[output.table_index]};
}

}  // namespace thimble::runtime
