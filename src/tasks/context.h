// What the tasks of one job share: a ledger, the threads, and perhaps a GPU. They take turns at all three.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "budget/ledger.h"
#include "model/network.h"
#include "thimble/device.h"
#include "thimble/precision.h"

namespace thimble {
class ThreadPool;
}

namespace thimble::kernels {
struct KernelSet;
}

namespace thimble::tasks {

struct Settings {
  std::size_t budget_bytes = 0;  // 0 for none.
  budget::Scope scope = budget::Scope::objects;
  int threads = 0;                              // 0 for the cores allowed.
  const kernels::KernelSet* kernels = nullptr;  // Null for the best that the CPU has. Tests name others.
  Precision precision = Precision::full;
  budget::StaticTwin twin;
  Device device = Device::cpu;  // open_context() obeys it.
};

// A copy is the same context.
class Context {
 public:
  using OpenEngine = std::function<std::unique_ptr<engine::Engine>(
      const model::NetworkPtr& network, std::shared_ptr<ThreadPool> pool, Precision precision)>;

  // On the CPU. Starts the threads.
  explicit Context(const Settings& settings);
  // On a device, which takes the budget. The host is then bounded only by its cgroup.
  Context(const Settings& settings, OpenEngine open_on_device);

  // As many threads again, for a worker that runs alongside. The ledgers are the same, and must be closed.
  Context with_own_threads() const;
  // The same ledger and threads, for a task in another precision.
  Context with_precision(Precision precision) const;

  // The host's.
  budget::Ledger& ledger() const { return *ledger_; }
  // Null if there is no device.
  budget::Ledger* device_ledger() const;
  bool has_device() const { return device_ != nullptr; }
  Precision precision() const { return precision_; }

  // Where a network runs, and the ledger that chooses its options.
  struct Place {
    std::shared_ptr<engine::Engine> engine;
    budget::Ledger* ledger;
  };
  // Each call gives another engine. Those of one network share its weights.
  Place place_for(const model::NetworkPtr& network) const;
  // A network that the device has no room for may run on the CPU, with Device::any or if it `is_minor`. Returns whether
  // it now does.
  bool take_off_device(const model::NetworkPtr& network, bool is_minor) const;

 private:
  struct Accelerator;

  std::shared_ptr<budget::Ledger> ledger_;
  std::shared_ptr<ThreadPool> pool_;
  const kernels::KernelSet* kernels_;
  Precision precision_;
  std::shared_ptr<Accelerator> device_;
};

}  // namespace thimble::tasks
