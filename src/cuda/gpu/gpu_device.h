#pragma once

#include <cublas_v2.h>

#include "cuda/device.h"
#include "cuda/frames/gpu_launcher.h"

namespace thimble::cuda {

class GpuDevice final : public Device {
 public:
  GpuDevice() = default;
  GpuDevice(const GpuDevice&) = delete;
  GpuDevice& operator=(const GpuDevice&) = delete;
  ~GpuDevice() override;

  // Returns null, or why the device cannot be used.
  const char* start(bool owns_process);

  const char* name() const override { return properties_.name; }
  Launcher& frames() override { return launcher_; }

  std::byte* allocate(std::size_t bytes) override;
  void release(std::byte* memory) override;
  std::size_t free_bytes() override;

  void upload(void* to, const void* from, std::size_t bytes) override;
  void download(void* to, const void* from, std::size_t bytes) override;
  void wait() override;
  void follow_default_stream() override;

  THIMBLE_LAYER_KERNELS(THIMBLE_OVERRIDE_LAUNCH)

  void multiply(const Product& product, const float* a, const float* b, float* c) override;
  void multiply_each(const Product& product, ProductTable table, int count) override;
  void set_blas_workspace(Scratch workspace) override;

  void begin_recording() override;
  bool end_recording() override;
  void replay() override;

 private:
  // Whether the kernels were compiled for this GPU.
  static cudaError_t find_kernels();

  bool check(cudaError_t status) { return launcher_.check(status); }
  void check(cublasStatus_t status);
  void forget_recording();

  GpuLauncher launcher_;
  cudaDeviceProp properties_{};
  cudaEvent_t default_stream_mark_ = nullptr;
  cublasHandle_t blas_ = nullptr;
  cudaGraphExec_t recording_ = nullptr;
};

}  // namespace thimble::cuda
