#include "tasks/device.h"

#include <mutex>
#include <set>

#include "base/error.h"
#include "cpu/lent_stages.h"
#include "engine/cuda_plugin.h"
#include "tasks/device_check.h"

namespace thimble::tasks {
namespace {

void check_once(const engine::Plugin& plugin, Precision precision, budget::Scope scope) {
  static std::mutex mutex;
  static std::set<Precision> passed;
  const std::scoped_lock lock(mutex);
  if (passed.contains(precision)) return;
  check_engine(context_on(plugin, {.scope = scope, .threads = 1, .precision = precision}));
  passed.insert(precision);
}

}  // namespace

Context context_on(const engine::Plugin& plugin, const Settings& settings) {
  const bool owns_process = settings.scope == budget::Scope::process;
  return {settings, [&plugin, owns_process](const model::NetworkPtr& network, std::shared_ptr<ThreadPool> pool,
                                            Precision precision) {
            const bool is_half = precision == Precision::half || network->weights.precision() == Precision::half;
            return engine::open_engine(plugin, {is_half ? Precision::half : Precision::full, owns_process},
                                       cpu::lend_stages(network, std::move(pool)));
          }};
}

Context open_context(const Settings& settings) {
  if (!tries_gpu(settings)) return Context(settings);
  try {
    const engine::Plugin& plugin = engine::cuda_plugin();
    check_once(plugin, settings.precision, settings.scope);
    return context_on(plugin, settings);
  } catch (const Error&) {
    if (settings.device == Device::cuda) throw;
    return Context(settings);
  }
}

}  // namespace thimble::tasks
