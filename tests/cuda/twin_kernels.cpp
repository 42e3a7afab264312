#include "cuda/twin_kernels.h"

#include "cuda/twin_stream.h"

namespace thimble::cuda::twin {
namespace {

struct Runner {
  template <class Kernel>
  void run_indices(const Kernel& kernel) {
    each_slot(kernel, kernel.indices(), [&](const Memory& memory) {
      run_each_index([&](int index) { kernel(memory, index); }, kernel.indices());
    });
  }

  template <class Kernel>
  void run_blocks(const Kernel& kernel) {
    each_slot(kernel, kernel.blocks(), [&](const Memory& memory) {
      Order(kernel.blocks()).each([&](int index) {
        HostBlock block(index, Kernel::kWarps);
        kernel(memory, block);
        if (!block.all_have_waited()) failure = "a warp has not waited for the launch before";
      });
    });
  }

  template <class Kernel, class Work>
  void each_slot(const Kernel& /*kernel*/, int count, const Work& work) {
    static_assert(std::is_trivially_copyable_v<Kernel> && sizeof(Kernel) <= 4000, "CUDA's limits on an argument");
    if (count <= 0 || launch.slots <= 0) {
      failure = "invalid configuration argument";
      return;
    }
    Order(launch.slots).each([&](int slot) {
      Memory memory = launch.memory;
      memory.arena += slot * memory.slot_bytes;
      work(memory);
    });
  }

  const Launch& launch;
  const char* failure = nullptr;
};

}  // namespace

const char* run_kernel(const Kernel& kernel, const Launch& launch) {
  Runner runner{launch};
  dispatch(kernel, launch.tile, runner);
  return runner.failure;
}

}  // namespace thimble::cuda::twin
