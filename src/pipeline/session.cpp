#include "pipeline/session.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/byte_size.h"
#include "base/error.h"
#include "base/system_limits.h"
#include "cpu/engine.h"
#include "passes/fold.h"
#include "pipeline/accelerator.h"
#include "program/lower.h"

namespace thimble::pipeline {
namespace {

// How much slower than the fastest a plan may be for the sake of memory. The cost model cannot tell apart plans
// that are closer than the first.
constexpr double kSlackWithBudget = 0.003;
constexpr double kSlackWithoutBudget = 0.03;
// When the caller's buffers shrink by this much, a faster plan may fit.
constexpr std::size_t kWorthReplanningBytes = 512 * kKiB;

int own_threads(const Settings& settings) {
  if (settings.companion != nullptr) return 1;
  return settings.threads != 0 ? settings.threads : std::min(default_thread_count(), ThreadPool::kMaxThreads);
}

}  // namespace

Session::Session(NetworkPtr network, const Settings& settings, ChooseEnds choose_ends)
    : network_(std::move(network)),
      settings_(settings),
      choose_ends_(std::move(choose_ends)),
      pool_(settings.companion != nullptr ? settings.companion->pool_
                                          : std::make_shared<ThreadPool>(own_threads(settings))),
      cpu_(cpu::make_engine(network_, pool_, settings.kernels)),
      engine_(settings.accelerator != nullptr ? *settings.accelerator->engine : *cpu_) {}

void Session::compile(std::span<const graph::Shape> input_shapes) {
  const auto found =
      std::ranges::find_if(compiled_, [&](const auto& each) { return std::ranges::equal(each.shapes, input_shapes); });
  if (found != compiled_.end() && found + 1 == compiled_.end()) return;
  executor_ = false;
  engine_.release();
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
  compiled_.push_back({{input_shapes.begin(), input_shapes.end()},
                       engine_.compile(program::lower(std::move(graph), head, ends), rules)});
}

void Session::measure() {
  std::size_t graph_bytes = model::heap_bytes(network_->graph);
  for (const auto& each : compiled_) graph_bytes += each.executable->heap_bytes();
  std::size_t resident_bytes = engine_.usage().weight_bytes;
  std::size_t companion_bytes = 0;
  if (Session* other = settings_.companion) {
    companion_bytes = (other->executor_ ? other->option_ : other->choose(0)).bytes();
    if (other->executor_) resident_bytes += companion_bytes;
    graph_bytes += model::heap_bytes(other->network_->graph) + other->planner().heap_bytes();
  }
  overhead_ = measure_overhead(settings_, pool_->threads(), graph_bytes, resident_bytes);
  overhead_.companion_bytes = companion_bytes;
  limit_ = find_limit(settings_, overhead_, resident_bytes);
  is_measured_ = true;
}

void Session::pin_overhead(std::size_t uncharged_bytes, std::size_t buffer_bytes) {
  executor_ = false;
  engine_.release();
  measure();
  const std::size_t uncharged = std::min(uncharged_bytes, overhead_.code_bytes);
  overhead_.code_bytes -= uncharged;
  overhead_.idle_code_bytes -= std::min(uncharged, overhead_.idle_code_bytes);
  overhead_.buffer_bytes = buffer_bytes;
  limit_ = find_limit(settings_, overhead_, engine_.usage().weight_bytes);
  is_pinned_ = true;
}

std::size_t Session::available_bytes() const { return limit_.bytes - std::min(limit_.bytes, overhead_.bytes()); }

plan::Option Session::choose(std::size_t buffer_bytes) {
  if (!is_measured_) measure();
  overhead_.buffer_bytes = buffer_bytes;
  if (settings_.choice) return planner().option_at(*settings_.choice);
  const double slack = settings_.budget_bytes > 0 ? kSlackWithBudget : kSlackWithoutBudget;
  const std::optional<plan::Option> option = planner().best_within(available_bytes(), slack);
  if (!option || (limit_.is_budget && overhead_.earlier_peak_bytes > limit_.bytes)) {
    refuse(network_->name, planner(), overhead_, limit_);
  }
  return *option;
}

void Session::prepare(std::size_t buffer_bytes) {
  if (settings_.accelerator != nullptr) return prepare_accelerator();
  overhead_.buffer_bytes = buffer_bytes;
  const bool may_do_better = limit_.bytes != SIZE_MAX && buffer_bytes + kWorthReplanningBytes <= planned_buffer_bytes_;
  if (executor_ && (settings_.choice || (option_.bytes() <= available_bytes() && !may_do_better))) return;

  const plan::Option option = choose(buffer_bytes);
  planned_buffer_bytes_ = buffer_bytes;
  if (executor_ && option.dials == option_.dials) return;
  executor_ = false;
  compiled_.back().executable->prepare(option);
  option_ = option;
  executor_ = true;
  if (is_profiling_) start_profile();
}

void Session::start_profile() {
  is_profiling_ = true;
  if (executor_) stage_ns_.assign(program().stages.size(), 0);
}

void Session::run(std::span<const void* const> inputs, engine::Run streams) {
  streams.tensors = inputs;
  streams.stage_ns = stage_ns_;
  streams.rules = &rules;
  compiled_.back().executable->run(streams);
}

void Session::prepare_accelerator() {
  if (executor_) return;
  const std::size_t budget = settings_.accelerator->budget_bytes > 0 ? settings_.accelerator->budget_bytes : SIZE_MAX;
  const std::size_t free = *engine_.free_device_bytes() + engine_.usage().weight_bytes;
  const std::optional<plan::Option> option = planner().best_within(std::min(budget, free), 0);
  if (!option) {
    const plan::Option smallest = planner().smallest();
    const std::size_t needed = round_up<std::size_t>(smallest.bytes(), 256 * kKiB);
    const bool is_budget = smallest.bytes() > budget;
    std::string message =
        format("{} does not fit {} {}: it needs {}, and {} is {}\n  weights {}, arena {}", network_->name,
               is_budget ? "the memory budget on the" : "the memory of the", engine_.description(),
               format_byte_size(needed), format_byte_size(is_budget ? budget : free), is_budget ? "allowed" : "free",
               format_byte_size(smallest.weight_bytes), format_byte_size(needed - smallest.weight_bytes));
    if (is_budget) message += format("\n  the smallest budget that works is {}M", static_cast<double>(needed) / kMiB);
    throw BudgetError(message, needed);
  }
  engine_.allow_spare_bytes(budget - option->bytes());
  compiled_.back().executable->prepare(*option);
  executor_ = true;
}

}  // namespace thimble::pipeline
