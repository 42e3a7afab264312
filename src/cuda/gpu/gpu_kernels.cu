// The part of GpuDevice that needs nvcc.
#include "cuda/gpu/gpu_block.h"
#include "cuda/gpu/gpu_device.h"

namespace thimble::cuda {
namespace {

constexpr unsigned kIndexThreads = 128;
// Left to itself, ptxas aims at more, and spills registers to get there.
constexpr unsigned kLeastResidentBlocks = 2;

THIMBLE_DEVICE Memory own_slot_of(Memory memory) {
  memory.arena += blockIdx.y * memory.slot_bytes;
  return memory;
}

template <class Kernel>
__global__ void __launch_bounds__(kIndexThreads, kLeastResidentBlocks)
    each_index(const Kernel kernel, const Memory memory, unsigned count) {
  let_next_launch_start();
  wait_for_last_launch();
  const unsigned index = blockIdx.x * kIndexThreads + threadIdx.x;
  if (index < count) kernel(own_slot_of(memory), static_cast<int>(index));
}

template <class Kernel>
__global__ void __launch_bounds__(kLanes* Kernel::kWarps, kLeastResidentBlocks)
    each_block(const Kernel kernel, const Memory memory) {
  let_next_launch_start();
  GpuBlock block;
  kernel(own_slot_of(memory), block);
}

struct Runner {
  template <class Kernel>
  void run_indices(const Kernel& kernel) {
    const auto count = static_cast<unsigned>(kernel.indices());
    start(each_index<Kernel>, (count + kIndexThreads - 1) / kIndexThreads, kIndexThreads, kernel, launch.memory, count);
  }

  template <class Kernel>
  void run_blocks(const Kernel& kernel) {
    start(each_block<Kernel>, kernel.blocks(), kLanes * Kernel::kWarps, kernel, launch.memory);
  }

  template <class Function, class... Arguments>
  void start(Function function, unsigned blocks, unsigned threads, const Arguments&... arguments) {
    const dim3 grid(blocks, launch.slots);
#if CUDART_VERSION >= THIMBLE_FIRST_CUDA_TO_RECORD_OVERLAPS
    cudaLaunchAttribute early{};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{grid, dim3(threads), 0, stream, &early, overlaps ? 1U : 0U};
    status = cudaLaunchKernelEx(&config, function, arguments...);
#else
    function<<<grid, threads, 0, stream> > >(arguments...);
    status = cudaGetLastError();
#endif
  }

  const Launch& launch;
  cudaStream_t stream;
  bool overlaps;
  cudaError_t status = cudaSuccess;
};

}  // namespace

void GpuDevice::launch(const Kernel& kernel, const Launch& launch) {
  if (failure_ != nullptr) return;
  Runner runner{launch, stream_, may_overlap_ && follows_launch_};
  dispatch(kernel, launch.tile, runner);
  follows_launch_ = check(runner.status);
}

cudaError_t GpuDevice::find_kernels(int& ptx_version) {
  cudaFuncAttributes attributes{};
  const cudaError_t status = cudaFuncGetAttributes(&attributes, each_index<Rearrange>);
  ptx_version = attributes.ptxVersion;
  return status;
}

}  // namespace thimble::cuda
