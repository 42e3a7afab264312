#include "tasks/context.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/system_limits.h"
#include "base/thread_pool.h"
#include "cpu/engine.h"
#include "engine/engine.h"

namespace thimble::tasks {

struct Context::Device {
  Device(model::NetworkPtr served, std::unique_ptr<engine::Engine> opened, std::size_t budget_bytes)
      : network(std::move(served)), engine(std::move(opened)), ledger(budget_bytes, budget::Scope::device) {}

  const model::NetworkPtr network;
  const std::shared_ptr<engine::Engine> engine;
  budget::Ledger ledger;
};

Context::Context(const Settings& settings)
    : ledger_(std::make_shared<budget::Ledger>(settings.budget_bytes, settings.scope, settings.twin)),
      pool_(std::make_shared<ThreadPool>(
          settings.threads != 0 ? settings.threads : std::min(default_thread_count(), ThreadPool::kMaxThreads))),
      kernels_(settings.kernels),
      precision_(settings.precision) {
  ledger_->add_worker_threads(pool_->threads() - 1);
}

Context::Context(const Settings& settings, model::NetworkPtr network, std::unique_ptr<engine::Engine> device)
    : Context(Settings{0, settings.scope, settings.threads, settings.kernels}) {
  THIMBLE_CHECK(settings.precision == Precision::full);
  device_ = std::make_shared<Device>(std::move(network), std::move(device), settings.budget_bytes);
}

Context Context::with_own_threads() const {
  THIMBLE_CHECK(ledger_->is_closed() && !has_device());
  Context other = *this;
  other.pool_ = std::make_shared<ThreadPool>(pool_->threads());
  return other;
}

Context Context::with_precision(Precision precision) const {
  THIMBLE_CHECK(precision == Precision::full || !has_device());
  Context other = *this;
  other.precision_ = precision;
  return other;
}

Context::Place Context::place_for(const model::NetworkPtr& network) const {
  if (has_device() && device_->network == network) return {device_->engine, device_->ledger};
  return {cpu::make_engine(network, pool_, kernels_, precision_), *ledger_};
}

}  // namespace thimble::tasks
