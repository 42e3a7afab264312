#include "cpu/engine.h"

#include <algorithm>
#include <utility>

#include "base/byte_size.h"
#include "base/format.h"
#include "cpu/executor.h"
#include "cpu/report.h"
#include "plan/planner.h"
#include "program/narrow.h"

namespace thimble::cpu {
namespace {

// Its value and its runnable form, its share of the planner, and a bias of usual length.
constexpr std::size_t kHeapBytesPerStage = 4 * kKiB;

plan::Planner planner_for(const CompiledProgram& compiled, const model::WeightStore& store) {
  const graph::Graph& graph = compiled.program().graph;
  const std::vector<plan::StagePlan> smallest_weights(compiled.program().stages.size());
  const std::size_t packing_bytes = store.bytes_for(graph, compiled.workload().weights_of(smallest_weights)).packing;
  const auto price_of = [&](const program::WeightSpec& spec) -> std::optional<plan::BlockPrice> {
    if (!store.offers(spec)) return std::nullopt;
    const std::optional<model::FileExtent> extent = store.extent_of(graph, spec);
    return plan::BlockPrice{store.bytes_for(graph, {&spec, 1}).resident(), extent ? bytes_in_arena(*extent) : 0};
  };
  return {compiled.workload(), price_of, packing_bytes};
}

// The one option of an engine that is prepared, if any. Its weights outlast it, for the next.
class Residence {
 public:
  // Null unless `compiled` is the program that is prepared.
  Executor* executor_of(const CompiledProgram& compiled) { return compiled_ == &compiled ? &*executor_ : nullptr; }
  const engine::Usage& usage() const { return usage_; }

  void release() {
    compiled_ = nullptr;
    executor_.reset();
    usage_.arena_bytes = 0;
  }

  // After release().
  void prepare(const CompiledProgram& compiled, const plan::Option& option, plan::Plan plan,
               model::WeightStore& store) {
    const graph::Graph& graph = compiled.program().graph;
    WeightStream stream(compiled, plan.stages, store);
    const std::vector<program::WeightSpec> specs = stream.others_of(compiled.workload().weights_of(plan.stages));
    // Plain constants can be folded from the input's shape, so the same name may now mean other values.
    std::erase_if(held_, [&](const auto& held) {
      return held.first.layout == conv::Layout::plain || std::ranges::find(specs, held.first) == specs.end();
    });
    usage_.weight_bytes = 0;  // If loading fails, it is safer to have counted too little as ours than too much.
    std::vector<model::Block> blocks = store.acquire(graph, specs);
    held_.clear();
    for (std::size_t i = 0; i < specs.size(); ++i) held_.emplace_back(specs[i], blocks[i]);
    usage_.weight_bytes = option.weight_bytes;

    executor_.emplace(compiled, std::move(plan), std::move(blocks), std::move(stream));
    usage_.arena_bytes = option.arena_bytes;
    compiled_ = &compiled;
  }

 private:
  std::vector<std::pair<program::WeightSpec, model::Block>> held_;
  const CompiledProgram* compiled_ = nullptr;
  std::optional<Executor> executor_;
  engine::Usage usage_;
};

class CpuExecutable final : public engine::Executable {
 public:
  CpuExecutable(program::Program program, const kernels::KernelSet& kernels, ThreadPool& pool,
                model::WeightStore& store, Residence& residence)
      : compiled_(std::move(program), kernels, pool.threads()),
        planner_(planner_for(compiled_, store)),
        pool_(pool),
        store_(store),
        residence_(residence) {}

  ~CpuExecutable() override {
    if (residence_.executor_of(compiled_) != nullptr) residence_.release();
  }

  const program::Program& program() const override { return compiled_.program(); }
  std::size_t heap_bytes() const override {
    return model::heap_bytes(program().graph) + program().stages.size() * kHeapBytesPerStage;
  }

  plan::Option smallest() const override { return planner_.smallest(); }
  plan::Option smallest_resident() const override { return planner_.smallest_resident(); }
  std::optional<plan::Option> best_within(std::size_t bytes, double slack) const override {
    return planner_.best_within(bytes, slack);
  }
  std::optional<plan::Option> best_resident_within(std::size_t bytes, double slack) const override {
    return planner_.best_resident_within(bytes, slack);
  }
  plan::Option option_at(plan::Dials dials) const override { return planner_.option_at(dials); }
  std::vector<plan::Option> frontier() const override { return planner_.frontier(); }
  engine::PlanReport report(const plan::Option& option) const override {
    return report_plan(compiled_, option, planner_.make(option.dials), store_);
  }

  void prepare(const plan::Option& option) override {
    residence_.release();  // The old arena goes before anything new comes.
    residence_.prepare(compiled_, option, planner_.make(option.dials), store_);
  }

  void run(const engine::Run& run) override { executor().run(run, pool_); }
  ops::TensorRef output(std::size_t index) const override { return executor().output(index); }

 private:
  Executor& executor() const {
    Executor* prepared = residence_.executor_of(compiled_);
    THIMBLE_CHECK(prepared != nullptr);
    return *prepared;
  }

  const CompiledProgram compiled_;
  const plan::Planner planner_;
  ThreadPool& pool_;
  model::WeightStore& store_;
  Residence& residence_;
};

class CpuEngine final : public engine::Engine {
 public:
  CpuEngine(model::NetworkPtr network, std::shared_ptr<ThreadPool> pool, const kernels::KernelSet& kernels,
            Precision precision)
      : network_(std::move(network)), pool_(std::move(pool)), kernels_(kernels), precision_(precision) {
    THIMBLE_CHECK(network_ != nullptr && pool_ != nullptr);
  }

  std::string description() const override {
    return format("{}, {} thread{}", kernels_.name, pool_->threads(), pool_->threads() == 1 ? "" : "s");
  }
  std::optional<std::size_t> free_device_bytes() const override { return std::nullopt; }

  std::unique_ptr<engine::Executable> compile(program::Program program) override {
    program::narrow(program, precision_ == Precision::half || network_->weights.precision() == Precision::half,
                    kernels_);
    return std::make_unique<CpuExecutable>(std::move(program), kernels_, *pool_, network_->weights, residence_);
  }

  void release() override { residence_.release(); }
  engine::Usage usage() const override { return residence_.usage(); }

 private:
  const model::NetworkPtr network_;
  const std::shared_ptr<ThreadPool> pool_;
  const kernels::KernelSet& kernels_;
  const Precision precision_;
  Residence residence_;
};

}  // namespace

std::unique_ptr<engine::Engine> make_engine(model::NetworkPtr network, std::shared_ptr<ThreadPool> pool,
                                            const kernels::KernelSet* kernels, Precision precision) {
  return std::make_unique<CpuEngine>(std::move(network), std::move(pool),
                                     kernels != nullptr ? *kernels : kernels::default_set(), precision);
}

}  // namespace thimble::cpu
