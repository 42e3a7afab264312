// The GPU's host twin. Linked in place of src/cuda/gpu, it runs the very same kernels and takes its products to BLAS.
// It is strict where a GPU would be, or would be silently wrong:
// - each launch visits its slots, blocks, warps and lanes in another order;
// - registers and shared memory start out as NaN, a vector must be aligned, and every warp must wait for its inputs;
// - a tensor-core product takes its operands from the lanes that PTX's manual names;
// - "device" memory starts out as NaN, ends at a guard page, and faults if the host touches it between launches;
// - a product is refused if cuBLAS documents it as invalid or undefined.
#pragma once

#include <cstddef>
#include <functional>

#include "cuda/kernels/launch.h"

namespace thimble::cuda::twin {

inline constexpr std::size_t kContextBytes = 100 << 20;

struct Controls {
  bool shuffles = true;
  bool can_record = true;
  std::size_t memory_bytes = std::size_t{1} << 32;
  int multiprocessors = 8;  // These two hold for devices that are opened later.
  bool has_tensor_cores = true;
  std::function<bool(const Kernel&, const Launch&)> skips;  // Makes it a faulty GPU.
};

struct Counts {
  std::size_t allocated_bytes = 0;  // At present.
  std::size_t allocations = 0;
  std::size_t uploaded_bytes = 0;
  std::size_t downloaded_bytes = 0;
  std::size_t replays = 0;
  std::size_t launches = 0;
  int most_slots = 0;
};

Controls& controls();
const Counts& counts();

}  // namespace thimble::cuda::twin
