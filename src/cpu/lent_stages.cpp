#include "cpu/lent_stages.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/float_mode.h"
#include "base/pages.h"
#include "cpu/stage.h"
#include "cpu/stages/head_decoder.h"
#include "plan/dataflow.h"

namespace thimble::cpu {
namespace {

class LentStages final : public engine::CpuStages {
 public:
  LentStages(const program::Program& program, std::span<const std::size_t> stages, model::WeightStore& store,
             ThreadPool& pool)
      : program_(program), flow_(program), pool_(pool), stages_(program.stages.size()) {
    const Environment environment{program.graph, kernels::default_set()};
    std::size_t scratch_bytes = 0;
    for (const std::size_t index : stages) {
      Runnable& each = stages_[index];
      each.stage = std::visit([&](const auto& operation) { return make_stage(operation, environment); },
                              program.stages[index].operation);
      each.method = std::move(each.stage->methods().front());
      each.blocks = store.acquire(program.graph, each.method.weights);
      for (const model::Block& block : each.blocks) each.weights.push_back(block.get());
      workspace_bytes_ = std::max(workspace_bytes_, round_up(each.method.workspace_bytes, conv::kCacheLineBytes));
      scratch_bytes = std::max(scratch_bytes, each.stage->scratch_bytes(pool.threads()));
    }
    memory_ = Pages(workspace_bytes_ * pool.threads() + scratch_bytes);
  }

  void run(std::size_t stage, const engine::HostTensors& tensors, const engine::Run& run) override {
    const Runnable& each = stages_[stage];
    THIMBLE_CHECK(each.stage != nullptr);
    const FloatModeScope without_subnormals(FloatMode::current().flushing_subnormals());
    const conv::Workers workers{pool_, memory_.data(), workspace_bytes_};
    BoxCollector boxes(run);
    each.stage->run({0, flow_.stages[stage].rows()}, {.table = tensors.table,
                                                      .buffers = program_.buffers,
                                                      .workers = workers,
                                                      .run = run,
                                                      .boxes = boxes,
                                                      .shapes = tensors.shapes,
                                                      .method_index = 0,
                                                      .method = each.method,
                                                      .weights = each.weights.data(),
                                                      .scratch = memory_.data() + workspace_bytes_ * pool_.threads()});
  }

  void decode(std::size_t stage, const engine::HeadCells& cells, const engine::Run& run) const noexcept override {
    const auto* head = std::get_if<program::Head>(&program_.stages[stage].operation);
    THIMBLE_CHECK(head != nullptr && run.candidates != nullptr && run.rules != nullptr);
    BoxCollector boxes(run);
    HeadDecoder(*head, kernels::default_set()).send_boxes({cells.at, cells.logits}, boxes);
  }

 private:
  struct Runnable {
    StagePtr stage;
    plan::Method method;
    std::vector<model::Block> blocks;
    std::vector<const std::byte*> weights;
  };

  const program::Program& program_;
  const plan::Dataflow flow_;
  ThreadPool& pool_;
  std::vector<Runnable> stages_;
  std::size_t workspace_bytes_ = 0;  // For each thread.
  Pages memory_;                     // The workspaces, and then one stage's scratch.
};

}  // namespace

engine::MakeCpuStages lend_stages(model::NetworkPtr network, std::shared_ptr<ThreadPool> pool) {
  return [network = std::move(network), pool = std::move(pool)](const program::Program& program,
                                                                std::span<const std::size_t> stages) {
    return std::make_unique<LentStages>(program, stages, network->weights, *pool);
  };
}

}  // namespace thimble::cpu
