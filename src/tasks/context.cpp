#include "tasks/context.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/system_limits.h"
#include "base/thread_pool.h"
#include "cpu/engine.h"
#include "engine/engine.h"

namespace thimble::tasks {

struct Context::Accelerator {
  Accelerator(const Settings& settings, OpenEngine opener)
      : open(std::move(opener)),
        is_optional(settings.device == Device::any),
        ledger(settings.budget_bytes, budget::Scope::device) {}

  const OpenEngine open;
  const bool is_optional;
  budget::Ledger ledger;
  std::vector<model::NetworkPtr> taken_off;
};

Context::Context(const Settings& settings)
    : ledger_(std::make_shared<budget::Ledger>(settings.budget_bytes, settings.scope, settings.twin)),
      pool_(std::make_shared<ThreadPool>(
          settings.threads != 0 ? settings.threads : std::min(default_thread_count(), ThreadPool::kMaxThreads))),
      kernels_(settings.kernels),
      precision_(settings.precision) {
  ledger_->add_worker_threads(pool_->threads() - 1);
}

Context::Context(const Settings& settings, OpenEngine open_on_device)
    : Context(Settings{0, settings.scope, settings.threads, settings.kernels, settings.precision}) {
  device_ = std::make_shared<Accelerator>(settings, std::move(open_on_device));
}

budget::Ledger* Context::device_ledger() const { return has_device() ? &device_->ledger : nullptr; }

Context Context::with_own_threads() const {
  THIMBLE_CHECK(ledger_->is_closed() && (!has_device() || device_->ledger.is_closed()));
  Context other = *this;
  other.pool_ = std::make_shared<ThreadPool>(pool_->threads());
  return other;
}

Context Context::with_precision(Precision precision) const {
  Context other = *this;
  other.precision_ = precision;
  return other;
}

Context::Place Context::place_for(const model::NetworkPtr& network) const {
  if (has_device() && std::ranges::count(device_->taken_off, network) == 0)
    return {device_->open(network, pool_, precision_), &device_->ledger};
  return {cpu::make_engine(network, pool_, kernels_, precision_), ledger_.get()};
}

bool Context::take_off_device(const model::NetworkPtr& network, bool is_minor) const {
  if (!has_device() || !(device_->is_optional || is_minor) || ledger_->is_closed()) return false;
  device_->taken_off.push_back(network);
  return true;
}

}  // namespace thimble::tasks
