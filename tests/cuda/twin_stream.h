// What the twin's Device, Launcher and Blas have in common: the memory, and a stream of work.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "cuda/frames/launcher.h"
#include "cuda/twin_block.h"

namespace thimble::cuda::twin {

bool is_on_device(const void* start, std::size_t bytes);

// Warps of 32 run in a scattered order, and so do the lanes of each.
template <class Kernel>
void run_each_index(const Kernel& kernel, int count) {
  const Order order((std::int64_t{count} + kLanes - 1) / kLanes);
  order.each([&](int warp) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const std::int64_t index = std::int64_t{warp} * kLanes + (lane ^ order.lane_mask());
      if (index < count) kernel(static_cast<int>(index));
    }
  });
}

// A CUstream_st is one of these.
class HostStream final : public Launcher {
 public:
  using Work = std::function<void()>;

  HostStream() { stream = reinterpret_cast<CUstream_st*>(this); }
  static HostStream& of(CUstream_st* stream) { return *reinterpret_cast<HostStream*>(stream); }

#define THIMBLE_HOST_LAUNCH(Kernel) \
  void launch(const Kernel& kernel, int count) override { launch_kernel(kernel, count); }
  THIMBLE_FRAME_KERNELS(THIMBLE_HOST_LAUNCH)

  std::size_t scratch_bytes(int values, int pairs) override;
  void select(const std::int32_t* values, int count, std::int32_t* selected, std::int32_t* selected_count,
              Scratch scratch) override;
  void sort(Pairs pairs, int count, Pairs sorted, Scratch scratch) override;

  template <class Kernel>
  void launch_kernel(const Kernel& kernel, int count) {
    static_assert(std::is_trivially_copyable_v<Kernel> && sizeof(Kernel) <= 4000, "CUDA's limits on an argument");
    if (count <= 0) return note("invalid configuration argument");
    enqueue([=] { run_each_index(kernel, count); });
  }

  // Runs it at once, with the device's memory open, unless it is recorded. Streams take turns.
  void enqueue(Work work);

  std::optional<std::vector<Work>> recording;
};

}  // namespace thimble::cuda::twin
