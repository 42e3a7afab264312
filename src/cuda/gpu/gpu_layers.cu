// The part of GpuDevice that needs nvcc.
#include "cuda/gpu/gpu_device.h"

namespace thimble::cuda {

#define THIMBLE_DEFINE_LAUNCH(Kernel) \
  void GpuDevice::launch(const Kernel& kernel, int count) { launch_on(launcher_, kernel, count); }
THIMBLE_LAYER_KERNELS(THIMBLE_DEFINE_LAUNCH)

cudaError_t GpuDevice::find_kernels() {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, run_each_index<Finish>);
}

}  // namespace thimble::cuda
