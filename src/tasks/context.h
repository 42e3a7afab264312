// What the tasks of one job share: a ledger, the threads, and perhaps a GPU. They take turns at all three.
#pragma once

#include <cstddef>
#include <memory>

#include "budget/ledger.h"
#include "model/network.h"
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
};

// A copy is the same context.
class Context {
 public:
  // Starts the threads.
  explicit Context(const Settings& settings);
  // `device` runs `network`, and takes the budget. The host is then bounded only by its cgroup. The precision is full.
  Context(const Settings& settings, model::NetworkPtr network, std::unique_ptr<engine::Engine> device);

  // As many threads again, for a worker that runs alongside. The ledger is the same, and must be closed.
  Context with_own_threads() const;
  // The same ledger and threads, for a task in another precision.
  Context with_precision(Precision precision) const;

  // The host's.
  budget::Ledger& ledger() const { return *ledger_; }
  bool has_device() const { return device_ != nullptr; }

  // Where a network runs, and the ledger that chooses its options.
  struct Place {
    std::shared_ptr<engine::Engine> engine;
    budget::Ledger& ledger;
  };
  // A device serves one task at a time.
  Place place_for(const model::NetworkPtr& network) const;

 private:
  struct Device;

  std::shared_ptr<budget::Ledger> ledger_;
  std::shared_ptr<ThreadPool> pool_;
  const kernels::KernelSet* kernels_;
  Precision precision_;
  std::shared_ptr<Device> device_;
};

}  // namespace thimble::tasks
