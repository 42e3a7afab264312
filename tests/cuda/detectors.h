// A detector on the CPU, and one on whichever Device is linked in.
#pragma once

#include "cuda/entry.h"
#include "tasks/detect.h"

namespace thimble::testing {

using tasks::DetectOptions;

class PlacedDetector {
 public:
  std::span<const Detection> find(const tasks::PictureSource& source) { return task_.find(source); }
  void prepare() { task_.session().prepare(); }

  engine::Usage usage() { return task_.session().engine().usage(); }
  std::size_t bytes() { return usage().weight_bytes + usage().arena_bytes; }

 protected:
  PlacedDetector(const tasks::Context& context, const model::NetworkPtr& network, const DetectOptions& options)
      : task_(context, network, options) {}

 private:
  tasks::DetectTask task_;
};

struct OnCpu : PlacedDetector {
  OnCpu(const model::NetworkPtr& network, const DetectOptions& options, int threads = 1)
      : PlacedDetector(tasks::Context({.threads = threads}), network, options) {}
};

struct OnGpu : PlacedDetector {
  OnGpu(const model::NetworkPtr& network, const DetectOptions& options, std::size_t budget_bytes = 0)
      : PlacedDetector(
            {{.budget_bytes = budget_bytes, .threads = 1}, network, engine::open_engine(thimble_cuda_plugin, network)},
            network, options) {}
};

}  // namespace thimble::testing
