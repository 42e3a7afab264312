#pragma once

namespace thimble {

/// Where networks run; see docs/cuda.md.
enum class Device {
  cpu,
  /// The first GPU of CUDA_VISIBLE_DEVICES. A budget then bounds what is allocated there, and not the host's memory.
  cuda,
  /// The GPU if there is one that passes its check and has room, and otherwise the CPU. With a budget, the CPU.
  any,
};

}  // namespace thimble
