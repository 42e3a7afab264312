#pragma once

#include <cuda_runtime.h>

#include "cuda/device.h"

// Before 12.3, a graph cannot hold launches that overlap.
#define THIMBLE_FIRST_CUDA_TO_RECORD_OVERLAPS 12030

namespace thimble::cuda {

class GpuDevice final : public Device {
 public:
  GpuDevice() = default;
  GpuDevice(const GpuDevice&) = delete;
  GpuDevice& operator=(const GpuDevice&) = delete;
  ~GpuDevice() override;

  // Returns null, or why the device cannot be used.
  const char* start(bool owns_process);

  const Traits& traits() const override { return traits_; }
  CUstream_st* stream() override { return other_work(); }

  std::byte* allocate(std::size_t bytes) override;
  void release(std::byte* memory) override;
  std::size_t free_bytes() override;
  std::byte* allocate_shared(std::size_t bytes) override;
  void release_shared(std::byte* memory) override;

  void upload(void* to, const void* from, std::size_t bytes) override;
  void download(void* to, const void* from, std::size_t bytes) override;
  void wait() override;
  void follow_default_stream() override;

  void launch(const Kernel& kernel, const Launch& launch) override;

  std::unique_ptr<Recording> record(const std::function<void()>& launching) override;
  void replay(const Recording& recording) override;

  void start_timer() override;
  void stop_timer() override;
  double timer_ns() override;

  void note_failure(const char* cause) override;
  const char* take_failure() override;

 private:
  // Whether the kernels were compiled for this GPU, and from the PTX of which compute capability, such as 75.
  static cudaError_t find_kernels(int& ptx_version);

  // Also clears the runtime's own record of a failure, which the next launch would take for its own.
  bool check(cudaError_t status);
  // The stream, for anything but a launch. Only a launch that follows one of ours may overlap it.
  cudaStream_t other_work();

  cudaDeviceProp properties_{};
  Traits traits_;
  bool may_overlap_ = false;
  bool follows_launch_ = false;
  cudaStream_t stream_ = nullptr;
  cudaEvent_t default_stream_mark_ = nullptr;
  cudaEvent_t end_mark_ = nullptr;
  cudaEvent_t timer_start_ = nullptr;
  cudaEvent_t timer_stop_ = nullptr;
  const char* failure_ = nullptr;
};

}  // namespace thimble::cuda
