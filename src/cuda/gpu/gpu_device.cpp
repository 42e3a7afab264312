#include "cuda/gpu/gpu_device.h"

#include <sys/sysinfo.h>

#include <memory>
#include <new>
#include <utility>

namespace thimble::cuda {
namespace {

struct Graph final : Recording {
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() override {
    if (runnable != nullptr) cudaGraphExecDestroy(runnable);
  }

  cudaGraphExec_t runnable = nullptr;
};

// As cudaMemGetInfo() counts it on a Jetson.
std::size_t free_system_bytes() {
  struct sysinfo system{};
  return sysinfo(&system) == 0 ? std::size_t{system.freeram} * system.mem_unit : 0;
}

const char* explain_start(cudaError_t status) {
  switch (status) {
    case cudaErrorInsufficientDriver:
      return "the NVIDIA driver is older than the CUDA that thimble was built with; update it, or build thimble here";
    case cudaErrorStubLibrary:
      return "libcuda.so is the toolkit's stub, not a driver; take its folder out of LD_LIBRARY_PATH";
    case cudaErrorNoDevice:
      return "the NVIDIA driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES";
    case cudaErrorMemoryAllocation:
      return "the GPU has too little free memory even to start";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
      return "thimble was not built for this GPU; add it to THIMBLE_CUDA_ARCHITECTURES";
    default:
      return cudaGetErrorString(status);
  }
}

}  // namespace

const char* GpuDevice::start(bool owns_process) {
  static const std::size_t kFreeBeforeStart = free_system_bytes();
  int driver_version = 0;
  if (cudaDriverGetVersion(&driver_version) == cudaSuccess && driver_version == 0)
    return "no NVIDIA driver is installed, or libcuda.so.1 is not on the library path";
  int ordinal = 0;
  int ptx_version = 0;
  cudaError_t status = cudaGetDevice(&ordinal);
  // FFmpeg shares the primary context only if this is its one flag.
  if (status == cudaSuccess && owns_process) status = cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync);
  if (status == cudaSuccess) status = cudaGetDeviceProperties(&properties_, ordinal);
  // A stream that waited for the default one could not be recorded while a decoder's thread uses that.
  if (status == cudaSuccess) status = cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking);
  if (status == cudaSuccess) status = cudaEventCreateWithFlags(&default_stream_mark_, cudaEventDisableTiming);
  if (status == cudaSuccess)
    status = cudaEventCreateWithFlags(&end_mark_, cudaEventDisableTiming | cudaEventBlockingSync);
  if (status == cudaSuccess) status = cudaEventCreate(&timer_start_);
  if (status == cudaSuccess) status = cudaEventCreate(&timer_stop_);
  if (status == cudaSuccess) status = find_kernels(ptx_version);
  if (!check(status)) return explain_start(status);
  traits_ = {properties_.name, properties_.multiProcessorCount, ptx_version >= 75,
             properties_.integrated != 0 ? kFreeBeforeStart : properties_.totalGlobalMem};
  may_overlap_ = ptx_version >= 90 && driver_version >= THIMBLE_FIRST_CUDA_TO_RECORD_OVERLAPS;
  return nullptr;
}

GpuDevice::~GpuDevice() {
  for (cudaEvent_t event : {default_stream_mark_, end_mark_, timer_start_, timer_stop_}) {
    if (event != nullptr) cudaEventDestroy(event);
  }
  if (stream_ != nullptr) cudaStreamDestroy(stream_);
}

bool GpuDevice::check(cudaError_t status) {
  if (status == cudaSuccess) return true;
  cudaGetLastError();
  note_failure(cudaGetErrorString(status));
  return false;
}

void GpuDevice::note_failure(const char* cause) {
  if (failure_ == nullptr) failure_ = cause;
}

const char* GpuDevice::take_failure() { return std::exchange(failure_, nullptr); }

cudaStream_t GpuDevice::other_work() {
  follows_launch_ = false;
  return stream_;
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

// With unified addressing, which every 64-bit system has, the host's address is the device's too.
std::byte* GpuDevice::allocate_shared(std::size_t bytes) {
  void* memory = nullptr;
  return check(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped)) ? static_cast<std::byte*>(memory) : nullptr;
}

void GpuDevice::release_shared(std::byte* memory) { cudaFreeHost(memory); }

// From pageable memory, the call returns only once the bytes are in the driver's own buffer.
void GpuDevice::upload(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, other_work()));
}

void GpuDevice::download(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, other_work()));
  wait();
}

// On an event, so that the thread sleeps whatever the process has asked of the driver.
void GpuDevice::wait() {
  if (check(cudaEventRecord(end_mark_, other_work()))) check(cudaEventSynchronize(end_mark_));
}

void GpuDevice::follow_default_stream() {
  check(cudaEventRecord(default_stream_mark_, cudaStreamLegacy));
  check(cudaStreamWaitEvent(other_work(), default_stream_mark_, 0));
}

// Other threads may allocate meanwhile, as a camera's decoder does.
std::unique_ptr<Recording> GpuDevice::record(const std::function<void()>& launching) {
  std::unique_ptr<Graph> recording(new (std::nothrow) Graph);
  if (failure_ != nullptr || !recording) return nullptr;
  if (check(cudaStreamBeginCapture(other_work(), cudaStreamCaptureModeThreadLocal))) {
    launching();
    cudaGraph_t graph = nullptr;
    if (check(cudaStreamEndCapture(other_work(), &graph))) {
      if (failure_ == nullptr && !check(cudaGraphInstantiateWithFlags(&recording->runnable, graph, 0)))
        recording->runnable = nullptr;
      cudaGraphDestroy(graph);
    }
  }
  return take_failure() == nullptr ? std::move(recording) : nullptr;
}

void GpuDevice::replay(const Recording& recording) {
  if (failure_ == nullptr) check(cudaGraphLaunch(static_cast<const Graph&>(recording).runnable, other_work()));
}

void GpuDevice::start_timer() { check(cudaEventRecord(timer_start_, other_work())); }

void GpuDevice::stop_timer() { check(cudaEventRecord(timer_stop_, other_work())); }

double GpuDevice::timer_ns() {
  float milliseconds = 0;
  if (check(cudaEventSynchronize(timer_stop_))) check(cudaEventElapsedTime(&milliseconds, timer_start_, timer_stop_));
  return 1e6 * milliseconds;
}

Opened open_device(bool owns_process) noexcept {
  std::unique_ptr<GpuDevice> device(new (std::nothrow) GpuDevice);
  const char* failure = device ? device->start(owns_process) : "out of memory";
  return {failure == nullptr ? device.release() : nullptr, failure};
}

}  // namespace thimble::cuda
