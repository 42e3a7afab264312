// The GPU's host twin. Linked in place of src/cuda/gpu, it runs the very same kernels and takes its products to BLAS.
// It is strict where a GPU would be, or would be silently wrong:
// - each launch visits its indices in another order;
// - "device" memory starts out as NaN, ends at a guard page, and faults if the host touches it between launches;
// - a product is refused if cuBLAS documents it as invalid or undefined.
#pragma once

#include <cstddef>
#include <cstdint>

namespace thimble::cuda::twin {

struct Controls {
  bool shuffles = true;
  bool can_record = true;
  std::size_t memory_bytes = std::size_t{1} << 32;
};

struct Counts {
  std::size_t allocated_bytes = 0;  // At present.
  std::size_t allocations = 0;
  std::size_t uploaded_bytes = 0;
  std::size_t downloaded_bytes = 0;
  std::size_t replays = 0;
};

Controls& controls();
const Counts& counts();

}  // namespace thimble::cuda::twin
