#include "cli/gpu.h"

#include "engine/cuda_plugin.h"

namespace thimble::cli {

Gpu move_to_gpu(DeviceChoice choice, const model::NetworkPtr& network, const pipeline::FinderOptions& options,
                pipeline::Settings& settings) {
  try {
    // Starting CUDA takes a while, so the model is looked at first.
    engine::require_cuda_support(pipeline::ObjectFinder(network, {.threads = 1}, options).runner().session().program());
    Gpu gpu = std::make_unique<pipeline::Accelerator>(engine::open_cuda(network), settings.budget_bytes);
    if (choice == DeviceChoice::any)
      pipeline::ObjectFinder(network, {.threads = 1, .accelerator = gpu.get()}, options).runner().prepare();
    settings.accelerator = gpu.get();
    settings.budget_bytes = 0;
    return gpu;
  } catch (const Error&) {
    if (choice == DeviceChoice::cuda) throw;
    return nullptr;
  }
}

}  // namespace thimble::cli
