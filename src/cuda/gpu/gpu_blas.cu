#include <cublas_v2.h>

#include "cuda/convolution/blas.h"

namespace thimble::cuda {
namespace {

constexpr unsigned kThreads = 256;
constexpr float kOne = 1;
constexpr float kZero = 0;

template <class Kernel>
__global__ void __launch_bounds__(kThreads) each_lowering_index(const Kernel kernel, unsigned count) {
  const unsigned index = blockIdx.x * kThreads + threadIdx.x;
  if (index < count) kernel(static_cast<int>(index));
}

class GpuBlas final : public Blas {
 public:
  GpuBlas(Device& device, cublasHandle_t handle) : device_(device), handle_(handle) {
    check(cublasSetStream(handle_, device_.stream()));
  }
  GpuBlas(const GpuBlas&) = delete;
  GpuBlas& operator=(const GpuBlas&) = delete;
  ~GpuBlas() override { cublasDestroy(handle_); }

  void launch(const Lower& kernel, int count) override { start(kernel, count); }
  void launch(const ListProducts& kernel, int count) override { start(kernel, count); }
  void launch(const AddBias& kernel, int count) override { start(kernel, count); }

  // cuBLAS's default mode is true float32, and asks for no alignment beyond a float's.
  void multiply(const Product& p, const float* a, const float* b, float* c) override {
    check(cublasSgemm(handle_, CUBLAS_OP_N, CUBLAS_OP_N, p.m, p.n, p.k, &kOne, a, p.lda, b, p.ldb, &kZero, c, p.ldc));
  }

  void multiply_each(const Product& p, ProductTable table, int count) override {
    check(cublasSgemmBatched(handle_, CUBLAS_OP_N, CUBLAS_OP_N, p.m, p.n, p.k, &kOne, table.a, p.lda, table.b, p.ldb,
                             &kZero, table.c, p.ldc, count));
  }

 private:
  template <class Kernel>
  void start(const Kernel& kernel, unsigned count) {
    each_lowering_index<<<(count + kThreads - 1) / kThreads, kThreads, 0, device_.stream()>>>(kernel, count);
    if (const cudaError_t status = cudaGetLastError()) device_.note_failure(cudaGetErrorString(status));
  }

  void check(cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS) device_.note_failure(cublasGetStatusName(status));
  }

  Device& device_;
  const cublasHandle_t handle_;
};

}  // namespace

std::unique_ptr<Blas> open_blas(Device& device) {
  cublasHandle_t handle = nullptr;
  if (cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS) return std::make_unique<GpuBlas>(device, handle);
  device.note_failure("cuBLAS cannot start; the GPU may be short of memory");
  return nullptr;
}

}  // namespace thimble::cuda
