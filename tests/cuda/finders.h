// A detector on the CPU, and one on whichever Device is linked in. It is all that the GPU's tests and benchmarks know
// of the layers above the engines.
#pragma once

#include "cuda/entry.h"
#include "pipeline/accelerator.h"
#include "pipeline/object_finder.h"

namespace thimble::testing {

using pipeline::FinderOptions;

class Finder {
 public:
  // From a picture, pixels, or rows and the frame that they show.
  template <class... Source>
  std::span<const Detection> find(Source&&... source) {
    return finder_.find(std::forward<Source>(source)...);
  }
  void prepare() { finder_.runner().prepare(); }

  engine::Usage usage() { return finder_.runner().session().engine().usage(); }
  std::size_t bytes() { return usage().weight_bytes + usage().arena_bytes; }

 protected:
  Finder(const model::NetworkPtr& network, const FinderOptions& options, int threads,
         std::unique_ptr<pipeline::Accelerator> gpu)
      : gpu_(std::move(gpu)), finder_(network, {.threads = threads, .accelerator = gpu_.get()}, options) {}

 private:
  const std::unique_ptr<pipeline::Accelerator> gpu_;
  pipeline::ObjectFinder finder_;
};

struct OnCpu : Finder {
  OnCpu(const model::NetworkPtr& network, const FinderOptions& options, int threads = 1)
      : Finder(network, options, threads, nullptr) {}
};

struct OnGpu : Finder {
  OnGpu(const model::NetworkPtr& network, const FinderOptions& options, std::size_t budget_bytes = 0)
      : Finder(
            network, options, 1,
            std::make_unique<pipeline::Accelerator>(engine::open_engine(thimble_cuda_plugin, network), budget_bytes)) {}
};

}  // namespace thimble::testing
