#include "tasks/device.h"

#include "base/error.h"
#include "engine/cuda_plugin.h"

namespace thimble::tasks {

Context open_context(const Settings& settings, DeviceChoice choice, const model::NetworkPtr& detector,
                     const DetectOptions& options) {
  if (!tries_gpu(choice, settings)) return Context(settings);
  if (settings.precision != Precision::full)
    fail("the GPU has no half precision; leave out either --precision half or --device cuda");
  try {
    // Starting CUDA takes a while, so the model is looked at first.
    engine::require_cuda_support(lower_detector(*detector, options));
    Context context(settings, detector, engine::open_cuda(detector));
    if (choice == DeviceChoice::any) DetectTask(context, detector, options).session().prepare();
    return context;
  } catch (const Error&) {
    if (choice == DeviceChoice::cuda) throw;
    return Context(settings);
  }
}

}  // namespace thimble::tasks
