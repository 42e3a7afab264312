#include "runtime/executor.h"

#include <chrono>

#include "base/error.h"

namespace thimble::runtime {

Executor::Executor(const plan::Program& program, plan::Plan plan, std::vector<Block> weights)
    : program_(program),
      plan_(std::move(plan)),
      weights_(std::move(weights)),
      arena_(plan_.arena_bytes),
      shapes_(program.shape_slots) {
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

void Executor::run(std::span<const void* const> inputs, const ops::Streams& streams, ThreadPool& pool,
                   std::span<double> stage_ns) {
  THIMBLE_CHECK(inputs.size() == program_.input_rows.size() && pool.threads() == program_.threads);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    table_[program_.input_rows[i]] = static_cast<float*>(const_cast<void*>(inputs[i]));

  using Clock = std::chrono::steady_clock;
  const conv::Workers workers{pool, arena_.data(), plan_.workspace_bytes};
  Clock::time_point before = stage_ns.empty() ? Clock::time_point() : Clock::now();
  for (const plan::Step& step : plan_.steps) {
    const ops::Context context{table_.data(),  workers, weight_data_.data() + first_weight_[step.stage],
                               shapes_.data(), streams, plan_.paces[step.stage].variant};
    program_.stages[step.stage]->run(step.rows, context);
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
