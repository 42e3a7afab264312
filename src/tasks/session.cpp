#include "tasks/session.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "inspect/dense_head.h"
#include "program/lower.h"

namespace thimble::tasks {

Session::Session(Context context, model::NetworkPtr network)
    : context_(std::move(context)),
      network_(std::move(network)),
      place_(context_.place_for(network_)),
      tenant_(std::in_place, *place_.ledger, *network_, *place_.engine) {}

bool Session::recall(std::span<const graph::Shape> input_shapes) {
  const auto found = std::ranges::find_if(
      compiled_, [&](const Compiled& each) { return std::ranges::equal(each.shapes, input_shapes); });
  if (found != compiled_.end()) {
    if (has_current_ && found + 1 == compiled_.end()) return true;
    std::rotate(found, found + 1, compiled_.end());
    offer_last();
    return true;
  }
  tenant_->withdraw();
  has_current_ = false;
  // Under a budget, memory goes to the plan rather than to sizes that may not come back.
  const std::size_t keep = place_.ledger->has_budget() ? 0 : std::min(compiled_.size(), kMostPrograms - 1);
  compiled_.erase(compiled_.begin(), compiled_.end() - static_cast<std::ptrdiff_t>(keep));
  return false;
}

void Session::adopt(std::span<const graph::Shape> input_shapes, program::Program program) {
  THIMBLE_CHECK(!has_current_);
  compiled_.push_back({{input_shapes.begin(), input_shapes.end()}, place_.engine->compile(std::move(program))});
  // The ledger's figure leaves out what the job's other networks will take, which may not have been loaded yet.
  if (is_on_device() && !place_.ledger->is_closed() &&
      compiled_.back().executable->smallest().bytes() > place_.ledger->spare_bytes() &&
      context_.take_off_device(network_, is_minor_)) {
    move_to_cpu();
  }
  std::size_t heap_bytes = 0;
  for (const Compiled& each : compiled_) heap_bytes += each.executable->heap_bytes();
  tenant_->note_programs(heap_bytes);
  offer_last();
}

void Session::move_to_cpu() {
  std::vector<graph::Shape> shapes = std::move(compiled_.back().shapes);
  program::Program program = compiled_.back().executable->program();
  compiled_.clear();
  tenant_.reset();
  place_ = context_.place_for(network_);
  tenant_.emplace(*place_.ledger, *network_, *place_.engine);
  compiled_.push_back({std::move(shapes), place_.engine->compile(std::move(program))});
}

void Session::offer_last() {
  tenant_->offer(*compiled_.back().executable);
  has_current_ = true;
  if (is_profiling_) start_profile();
}

void Session::prepare() {
  if (is_on_device() && !context_.ledger().is_closed()) context_.ledger().settle();
  tenant_->prepare();
}

engine::Executable& Session::current() const {
  THIMBLE_CHECK(has_current_);
  return *compiled_.back().executable;
}

const engine::Executable& Session::executable() const { return current(); }

void Session::require_sound_weights(FunctionRef<void()> computing) const {
  try {
    computing();
  } catch (const Error&) {
    network_->weights.require_sound();  // Another file's weights can make an operator fail, and are the real cause.
    throw;
  }
  network_->weights.require_sound();
}

void Session::run(engine::Run run) {
  run.stage_ns = stage_ns_;
  require_sound_weights([&] { current().run(run); });
}

int Session::reserve_batch(int pictures) { return current().reserve_batch(pictures); }

void Session::compute_batch(int pictures) {
  require_sound_weights([&] { current().compute_batch(pictures); });
}

engine::PlanReport Session::release_and_report() {
  if (!has_current_) return {};
  offer_last();
  // After a refusal, the option is still that of an earlier program.
  return executable().report(executable().option_at(option().dials));
}

void Session::start_profile() {
  is_profiling_ = true;
  if (has_current_) stage_ns_.assign(executable().program().stages.size(), 0);
}

program::Program Session::lower_to_tensors(graph::Graph graph, std::optional<program::Normalisation> picture) const {
  // On the CPU one stage decodes a head that is recognised, even where its whole tensor is wanted. A GPU has kernels
  // for the graph's own nodes instead.
  const std::optional<inspect::DenseHead> head = is_on_device() ? std::nullopt : inspect::find_dense_head(graph);
  return program::lower(std::move(graph), head ? &*head : nullptr, {.picture = picture});
}

}  // namespace thimble::tasks
