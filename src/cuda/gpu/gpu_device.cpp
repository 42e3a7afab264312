#include "cuda/gpu/gpu_device.h"

#include <memory>
#include <new>

namespace thimble::cuda {
namespace {

constexpr float kOne = 1;
constexpr float kZero = 0;
constexpr const char* kNoMemory = "the GPU has too little free memory even to start";

const char* explain_start(cudaError_t status) {
  switch (status) {
    case cudaErrorInsufficientDriver:
      return "the NVIDIA driver is older than the CUDA that thimble was built with; update it, or build thimble here";
    case cudaErrorStubLibrary:
      return "libcuda.so is the toolkit's stub, not a driver; take its folder out of LD_LIBRARY_PATH";
    case cudaErrorNoDevice:
      return "the NVIDIA driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES";
    case cudaErrorMemoryAllocation:
      return kNoMemory;
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
      return "thimble was not built for this GPU; add it to THIMBLE_CUDA_ARCHITECTURES";
    default:
      return cudaGetErrorString(status);
  }
}

}  // namespace

const char* GpuDevice::start(bool owns_process) {
  int driver_version = 0;
  if (cudaDriverGetVersion(&driver_version) == cudaSuccess && driver_version == 0)
    return "no NVIDIA driver is installed, or libcuda.so.1 is not on the library path";
  int ordinal = 0;
  cudaError_t status = cudaGetDevice(&ordinal);
  // FFmpeg shares the primary context only if this is its one flag.
  if (status == cudaSuccess && owns_process) status = cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync);
  if (status == cudaSuccess) status = cudaGetDeviceProperties(&properties_, ordinal);
  // A stream that waited for the default one could not be recorded while a decoder's thread uses that.
  if (status == cudaSuccess) status = cudaStreamCreateWithFlags(&launcher_.stream, cudaStreamNonBlocking);
  if (status == cudaSuccess) status = cudaEventCreateWithFlags(&default_stream_mark_, cudaEventDisableTiming);
  if (status == cudaSuccess) status = find_kernels();
  if (!check(status)) return explain_start(status);

  const cublasStatus_t created = cublasCreate(&blas_);
  if (created != CUBLAS_STATUS_SUCCESS) {
    blas_ = nullptr;
    return created == CUBLAS_STATUS_ALLOC_FAILED ? kNoMemory : "cuBLAS cannot start; the GPU may be short of memory";
  }
  check(cublasSetStream(blas_, launcher_.stream));
  return launcher_.take_failure();
}

GpuDevice::~GpuDevice() {
  forget_recording();
  if (blas_ != nullptr) cublasDestroy(blas_);
  if (default_stream_mark_ != nullptr) cudaEventDestroy(default_stream_mark_);
  if (launcher_.stream != nullptr) cudaStreamDestroy(launcher_.stream);
}

void GpuDevice::check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) launcher_.note(cublasGetStatusName(status));
}

std::byte* GpuDevice::allocate(std::size_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, bytes);
  if (status != cudaErrorMemoryAllocation) return check(status) ? static_cast<std::byte*>(memory) : nullptr;
  cudaGetLastError();
  return nullptr;
}

void GpuDevice::release(std::byte* memory) { cudaFree(memory); }

std::size_t GpuDevice::free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  return free;
}

// From pageable memory, the call returns only once the bytes are in the driver's own buffer.
void GpuDevice::upload(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, launcher_.stream));
}

void GpuDevice::download(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, launcher_.stream));
  wait();
}

void GpuDevice::wait() { check(cudaStreamSynchronize(launcher_.stream)); }

void GpuDevice::follow_default_stream() {
  check(cudaEventRecord(default_stream_mark_, cudaStreamLegacy));
  check(cudaStreamWaitEvent(launcher_.stream, default_stream_mark_, 0));
}

// cuBLAS's default mode is true float32, and asks for no alignment beyond a float's.
void GpuDevice::multiply(const Product& p, const float* a, const float* b, float* c) {
  if (launcher_.has_failed()) return;
  check(cublasSgemm(blas_, CUBLAS_OP_N, CUBLAS_OP_N, p.m, p.n, p.k, &kOne, a, p.lda, b, p.ldb, p.adds ? &kOne : &kZero,
                    c, p.ldc));
}

void GpuDevice::multiply_each(const Product& p, ProductTable table, int count) {
  if (launcher_.has_failed()) return;
  check(cublasSgemmBatched(blas_, CUBLAS_OP_N, CUBLAS_OP_N, p.m, p.n, p.k, &kOne, table.a, p.lda, table.b, p.ldb,
                           p.adds ? &kOne : &kZero, table.c, p.ldc, count));
}

void GpuDevice::set_blas_workspace(Scratch workspace) {
  check(cublasSetWorkspace(blas_, workspace.data, workspace.bytes));
}

// Other threads may allocate meanwhile, as a camera's decoder does.
void GpuDevice::begin_recording() {
  forget_recording();
  check(cudaStreamBeginCapture(launcher_.stream, cudaStreamCaptureModeThreadLocal));
}

bool GpuDevice::end_recording() {
  cudaGraph_t graph = nullptr;
  if (check(cudaStreamEndCapture(launcher_.stream, &graph))) {
    if (!launcher_.has_failed() && !check(cudaGraphInstantiateWithFlags(&recording_, graph, 0))) recording_ = nullptr;
    cudaGraphDestroy(graph);
  }
  return launcher_.take_failure() == nullptr;
}

void GpuDevice::replay() { check(cudaGraphLaunch(recording_, launcher_.stream)); }

void GpuDevice::forget_recording() {
  if (recording_ != nullptr) cudaGraphExecDestroy(recording_);
  recording_ = nullptr;
}

Opened open_device(bool owns_process) noexcept {
  std::unique_ptr<GpuDevice> device(new (std::nothrow) GpuDevice);
  const char* failure = device ? device->start(owns_process) : "out of memory";
  return {failure == nullptr ? device.release() : nullptr, failure};
}

}  // namespace thimble::cuda
