#include "pipeline/session.h"

#include <algorithm>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/system_limits.h"
#include "passes/fold.h"
#include "pipeline/accelerator.h"

namespace thimble::pipeline {
namespace {

// How much slower than the fastest a plan may be for the sake of memory. The cost model cannot tell apart plans
// that are closer than the first.
constexpr double kSlackWithBudget = 0.003;
constexpr double kSlackWithoutBudget = 0.03;
// When the caller's buffers shrink by this much, a faster plan may fit.
constexpr std::size_t kWorthReplanningBytes = 512 * kKiB;

plan::Planner planner_for(const program::Program& program, const model::WeightStore& store) {
  const std::vector<plan::Pace> smallest_weights(program.stages.size());
  const std::size_t packing_bytes = store.bytes_for(program.graph, plan::weights_of(program, smallest_weights)).packing;
  const auto weight_bytes = [&](const program::WeightSpec& spec) -> std::optional<std::size_t> {
    if (!store.offers(spec)) return std::nullopt;
    return store.bytes_for(program.graph, {&spec, 1}).resident();
  };
  return {program, weight_bytes, packing_bytes};
}

int own_threads(const Settings& settings) {
  if (settings.companion != nullptr) return 1;
  return settings.threads != 0 ? settings.threads : std::min(default_thread_count(), ThreadPool::kMaxThreads);
}

}  // namespace

Session::Compiled::Compiled(std::span<const graph::Shape> input_shapes, program::Program lowered,
                            const model::WeightStore& store)
    : shapes(input_shapes.begin(), input_shapes.end()),
      program(std::move(lowered)),
      planner(planner_for(program, store)) {}

Session::Session(NetworkPtr network, const Settings& settings, ChooseEnds choose_ends)
    : network_(std::move(network)),
      settings_(settings),
      choose_ends_(std::move(choose_ends)),
      own_pool_(own_threads(settings)),
      pool_(settings.companion != nullptr ? settings.companion->pool_ : own_pool_) {}

void Session::compile(std::span<const graph::Shape> input_shapes) {
  const auto found =
      std::ranges::find_if(compiled_, [&](const auto& each) { return std::ranges::equal(each->shapes, input_shapes); });
  if (found != compiled_.end() && found + 1 == compiled_.end()) return;
  executor_.reset();
  if (settings_.accelerator != nullptr) settings_.accelerator->unload();
  if (found != compiled_.end()) {
    std::rotate(found, found + 1, compiled_.end());
    return;
  }
  // Under a budget, memory goes to the plan rather than to sizes that may not come back.
  const std::size_t keep = settings_.budget_bytes > 0 ? 0 : std::min(compiled_.size(), kMostPrograms - 1);
  compiled_.erase(compiled_.begin(), compiled_.end() - static_cast<std::ptrdiff_t>(keep));
  is_measured_ = is_pinned_;

  graph::Graph graph = passes::specialise(network_->graph, input_shapes);
  const std::optional<inspect::DenseHead> found_head = inspect::find_dense_head(graph);
  const inspect::DenseHead* head = found_head ? &*found_head : nullptr;
  const program::Boundary ends = choose_ends_ ? choose_ends_(graph, head) : program::Boundary();
  const kernels::KernelSet& kernels = settings_.kernels != nullptr ? *settings_.kernels : kernels::default_set();
  compiled_.push_back(std::make_unique<Compiled>(
      input_shapes, plan::lower(std::move(graph), head, ends, kernels, pool_.threads()), network_->weights));
}

void Session::measure() {
  std::size_t graph_bytes = heap_bytes(network_->graph);
  for (const auto& each : compiled_) graph_bytes += heap_bytes(each->program);
  std::size_t resident_bytes = held_bytes_;
  std::size_t companion_bytes = 0;
  if (Session* other = settings_.companion) {
    companion_bytes = (other->executor_ ? other->option_ : other->choose(0)).bytes();
    if (other->executor_) resident_bytes += companion_bytes;
    graph_bytes += heap_bytes(other->network_->graph) + heap_bytes(other->program());
  }
  overhead_ = measure_overhead(settings_, pool_.threads(), graph_bytes, resident_bytes);
  overhead_.companion_bytes = companion_bytes;
  limit_ = find_limit(settings_, overhead_, resident_bytes);
  is_measured_ = true;
}

void Session::pin_overhead(std::size_t uncharged_bytes, std::size_t buffer_bytes) {
  executor_.reset();
  measure();
  const std::size_t uncharged = std::min(uncharged_bytes, overhead_.code_bytes);
  overhead_.code_bytes -= uncharged;
  overhead_.idle_code_bytes -= std::min(uncharged, overhead_.idle_code_bytes);
  overhead_.buffer_bytes = buffer_bytes;
  limit_ = find_limit(settings_, overhead_, held_bytes_);
  is_pinned_ = true;
}

std::size_t Session::available_bytes() const { return limit_.bytes - std::min(limit_.bytes, overhead_.bytes()); }

plan::Option Session::choose(std::size_t buffer_bytes) {
  if (!is_measured_) measure();
  overhead_.buffer_bytes = buffer_bytes;
  if (settings_.choice) return planner().option_for(*settings_.choice);
  const double slack = settings_.budget_bytes > 0 ? kSlackWithBudget : kSlackWithoutBudget;
  const std::optional<plan::Option> option = planner().choose(available_bytes(), slack);
  if (!option || (limit_.is_budget && overhead_.earlier_peak_bytes > limit_.bytes)) {
    refuse(network_->name, program(), planner(), overhead_, limit_);
  }
  return *option;
}

void Session::prepare(std::size_t buffer_bytes) {
  if (settings_.accelerator != nullptr) return settings_.accelerator->load(network_->name, program());
  overhead_.buffer_bytes = buffer_bytes;
  const bool may_do_better = limit_.bytes != SIZE_MAX && buffer_bytes + kWorthReplanningBytes <= planned_buffer_bytes_;
  if (executor_ && (settings_.choice || (option_.bytes() <= available_bytes() && !may_do_better))) return;

  const plan::Option option = choose(buffer_bytes);
  planned_buffer_bytes_ = buffer_bytes;
  if (executor_ && option.choice == option_.choice) return;
  executor_.reset();
  plan::Plan plan = planner().make(option.choice);
  const std::vector<program::WeightSpec> specs = plan::weights_of(program(), plan.paces);
  // Plain constants can be folded from the input's shape, so the same name may now mean other values.
  std::erase_if(held_, [&](const auto& held) {
    return held.first.layout == conv::Layout::plain || std::ranges::find(specs, held.first) == specs.end();
  });
  held_bytes_ = 0;
  std::vector<model::Block> blocks = network_->weights.acquire(program().graph, specs);
  held_.clear();
  for (std::size_t i = 0; i < specs.size(); ++i) held_.emplace_back(specs[i], blocks[i]);
  held_bytes_ = option.weight_bytes;
  option_ = option;
  executor_.emplace(program(), std::move(plan), std::move(blocks));
  if (is_profiling_) start_profile();
}

void Session::start_profile() {
  is_profiling_ = true;
  if (executor_) stage_ns_.assign(program().stages.size(), 0);
}

void Session::run(std::span<const void* const> inputs, const ops::Streams& streams) {
  if (settings_.accelerator != nullptr) return settings_.accelerator->run(*streams.picture);
  THIMBLE_CHECK(executor_.has_value());
  executor_->run(inputs, streams, pool_, stage_ns_);
}

}  // namespace thimble::pipeline
