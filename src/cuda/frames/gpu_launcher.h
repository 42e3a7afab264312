#pragma once

#include <cuda_runtime.h>

#include "cuda/frames/launcher.h"

namespace thimble {
namespace cuda {

class GpuLauncher final : public Launcher {
 public:
#define THIMBLE_OVERRIDE_LAUNCH(Kernel) void launch(const Kernel& kernel, int count) override;
  THIMBLE_FRAME_KERNELS(THIMBLE_OVERRIDE_LAUNCH)

  std::size_t scratch_bytes(int values, int pairs) override;
  void select(const std::int32_t* values, int count, std::int32_t* selected, std::int32_t* selected_count,
              Scratch scratch) override;
  void sort(Pairs pairs, int count, Pairs sorted, Scratch scratch) override;

  // Also clears the runtime's own record of a failure, which the next launch would take for its own.
  bool check(cudaError_t status);
};

#ifdef __CUDACC__
constexpr unsigned kBlockThreads = 256;

template <class Kernel>
__global__ void __launch_bounds__(kBlockThreads) run_each_index(const Kernel kernel, unsigned count) {
  const unsigned index = blockIdx.x * kBlockThreads + threadIdx.x;
  if (index < count) kernel(static_cast<int>(index));
}

template <class Kernel>
void launch_on(GpuLauncher& launcher, const Kernel& kernel, unsigned count) {
  if (launcher.has_failed()) return;
  run_each_index<<<(count + kBlockThreads - 1) / kBlockThreads, kBlockThreads, 0, launcher.stream>>>(kernel, count);
  launcher.check(cudaGetLastError());
}
#endif

}  // namespace cuda
}  // namespace thimble
