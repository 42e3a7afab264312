#include "cuda/plan/tasks.h"

#include <algorithm>
#include <optional>

#include "cuda/plan/forms.h"

namespace thimble::cuda {
namespace {

// About what a small CPU does in the time of two copies and their waits.
constexpr std::size_t kSmallBytes = 128 << 10;
constexpr double kSmallMultiplyAdds = 256 << 10;

std::vector<int> buffers_read(const plan::Dataflow& flow, std::size_t stage) {
  std::vector<int> buffers;
  for (const plan::Read& read : flow.stages[stage].reads) buffers.push_back(flow.buffers.index_of(read.first_row));
  return buffers;
}

std::vector<int> buffers_written(const plan::Dataflow& flow, std::size_t stage) {
  std::vector<int> buffers;
  for (const int row : flow.stages[stage].writes) buffers.push_back(flow.buffers.index_of(row));
  return buffers;
}

bool is_constant(const program::Stage& stage) { return std::holds_alternative<program::Constant>(stage.operation); }

bool is_small(const program::Program& program, const plan::Dataflow& flow, std::size_t stage) {
  std::size_t bytes = 0;
  for (const int index : buffers_written(flow, stage))
    bytes += flow.buffers[index].rows * flow.buffers[index].row_bytes;
  return bytes <= kSmallBytes && multiply_adds_of(program.stages[stage], program.graph) <= kSmallMultiplyAdds;
}

class Orderer {
 public:
  Orderer(const program::Program& program, const plan::Dataflow& flow)
      : program_(program), flow_(flow), buffers_(flow.buffers.size()) {
    for (const int row : program.input_rows) buffers_[flow.buffers.index_of(row)].is_on_host = true;
  }

  void add(bool is_on_gpu, std::vector<std::size_t> stages) {
    if (is_constant(program_.stages[stages[0]])) {
      buffers_[buffers_written(flow_, stages[0])[0]].constant_stage = stages[0];
      return;
    }
    for (const std::size_t stage : stages) {
      for (const int index : buffers_read(flow_, stage)) bring(index, is_on_gpu);
    }
    compute(is_on_gpu, std::move(stages));
  }

  void bring(int index, bool to_gpu) {
    Whereabouts& buffer = buffers_[index];
    if (buffer.is_on(to_gpu)) return;
    if (buffer.constant_stage) return compute(to_gpu, {*buffer.constant_stage});
    THIMBLE_CHECK(buffer.is_on(!to_gpu));
    tasks.push_back({to_gpu ? Task::Kind::upload : Task::Kind::download, {}, {index}});
    buffer.is_on(to_gpu) = true;
  }

  std::vector<Task> tasks;

 private:
  struct Whereabouts {
    bool& is_on(bool gpu) { return gpu ? is_on_gpu : is_on_host; }

    bool is_on_gpu = false;
    bool is_on_host = false;
    std::optional<std::size_t> constant_stage;
  };

  void compute(bool is_on_gpu, std::vector<std::size_t> stages) {
    Task& task = tasks.emplace_back(Task{is_on_gpu ? Task::Kind::launch : Task::Kind::on_host, std::move(stages)});
    for (const std::size_t stage : task.stages) {
      std::ranges::copy(buffers_read(flow_, stage), std::back_inserter(task.buffers));
      for (const int index : buffers_written(flow_, stage)) {
        task.buffers.push_back(index);
        buffers_[index].is_on(is_on_gpu) = true;
      }
    }
  }

  const program::Program& program_;
  const plan::Dataflow& flow_;
  std::vector<Whereabouts> buffers_;
};

}  // namespace

std::vector<bool> stages_on_gpu(const program::Program& program, const plan::Dataflow& flow) {
  enum class Maker { none, gpu, gpu_and_fetched, host };
  std::vector<Maker> makers(flow.buffers.size());
  std::vector<bool> is_on_gpu(program.stages.size());
  for (std::size_t stage = 0; stage < program.stages.size(); ++stage) {
    const program::Stage& each = program.stages[stage];
    if (is_constant(each)) continue;
    const std::vector<int> inputs = buffers_read(flow, stage);
    const auto reads = [&](Maker maker) {
      return std::ranges::any_of(inputs, [&](int index) { return makers[index] == maker; });
    };
    const bool stays =
        box_head_of(each) == nullptr && reads(Maker::host) && !reads(Maker::gpu) && is_small(program, flow, stage);
    is_on_gpu[stage] = !stays && has_kernels(each, program.graph);
    for (const int index : inputs) {
      if (!is_on_gpu[stage] && makers[index] == Maker::gpu) makers[index] = Maker::gpu_and_fetched;
    }
    for (const int index : buffers_written(flow, stage)) makers[index] = is_on_gpu[stage] ? Maker::gpu : Maker::host;
  }
  return is_on_gpu;
}

std::vector<Task> order_tasks(const program::Program& program, const plan::Dataflow& flow,
                              const std::vector<bool>& is_on_gpu, const std::vector<std::size_t>& leaders) {
  std::vector<std::vector<std::size_t>> groups(leaders.size());
  std::vector<std::size_t> heads;
  for (std::size_t stage = 0; stage < leaders.size(); ++stage)
    (box_head_of(program.stages[stage]) != nullptr ? heads : groups[leaders[stage]]).push_back(stage);
  Orderer orderer(program, flow);
  for (std::size_t stage = 0; stage < groups.size(); ++stage) {
    if (!groups[stage].empty()) orderer.add(is_on_gpu[stage], std::move(groups[stage]));
  }
  for (const program::Operand& output : program.outputs) orderer.bring(flow.buffers.index_of(output.row), false);
  if (!heads.empty()) orderer.add(true, std::move(heads));
  return std::move(orderer.tasks);
}

}  // namespace thimble::cuda
