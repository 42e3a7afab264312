// A detector on the CPU, and one on whichever Device is linked in.
#pragma once

#include "cuda/entry.h"
#include "tasks/detect.h"
#include "tasks/device.h"

namespace thimble::testing {

using tasks::DetectOptions;

inline tasks::Context on_gpu(Precision precision = Precision::full, std::size_t budget_bytes = 0) {
  return tasks::context_on(thimble_cuda_plugin, {.budget_bytes = budget_bytes, .threads = 1, .precision = precision});
}

class PlacedDetector {
 public:
  std::span<const Detection> find(const tasks::PictureSource& source) { return task.find(source); }
  void prepare() { task.session().prepare(); }

  engine::Usage usage() const { return task.session().engine().usage(); }
  std::size_t bytes() const { return usage().weight_bytes + usage().arena_bytes; }

  tasks::DetectTask task;

 protected:
  PlacedDetector(const tasks::Context& context, const model::NetworkPtr& network, const DetectOptions& options)
      : task(context, network, options) {}
};

struct OnCpu : PlacedDetector {
  OnCpu(const model::NetworkPtr& network, const DetectOptions& options, int threads = 1)
      : PlacedDetector(tasks::Context({.threads = threads}), network, options) {}
};

struct OnGpu : PlacedDetector {
  OnGpu(const model::NetworkPtr& network, const DetectOptions& options, std::size_t budget_bytes = 0,
        Precision precision = Precision::full)
      : PlacedDetector(on_gpu(precision, budget_bytes), network, options) {}
};

}  // namespace thimble::testing
