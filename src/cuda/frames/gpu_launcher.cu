// Compile it with --fmad=false, so that resizing and suppression round as they do on the CPU.
#include "cuda/frames/gpu_launcher.h"

// Before CUDA 11, CUB came only as a part of Thrust.
#if CUDART_VERSION >= 11000
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>
#else
#include <thrust/system/cuda/config.h>

#include <thrust/system/cuda/detail/cub/device/device_radix_sort.cuh>
#include <thrust/system/cuda/detail/cub/device/device_select.cuh>
namespace cub = thrust::cuda_cub::cub;
#endif

namespace thimble {
namespace cuda {
namespace {

struct IsMarked {
  THIMBLE_ANYWHERE bool operator()(const std::int32_t& value) const { return value >= 0; }
};

// With no scratch memory, each of these two only sets the size that it needs.
cudaError_t select_marked(Scratch& scratch, const std::int32_t* values, int count, std::int32_t* selected,
                          std::int32_t* selected_count, cudaStream_t stream) {
  return cub::DeviceSelect::If(scratch.data, scratch.bytes, values, selected, selected_count, count, IsMarked(),
                               stream);
}

cudaError_t sort_descending(Scratch& scratch, Pairs pairs, int count, Pairs sorted, cudaStream_t stream) {
  return cub::DeviceRadixSort::SortPairsDescending(scratch.data, scratch.bytes, pairs.keys, sorted.keys, pairs.values,
                                                   sorted.values, count, 0, 32, stream);
}

}  // namespace

#define THIMBLE_DEFINE_LAUNCH(Kernel) \
  void GpuLauncher::launch(const Kernel& kernel, int count) { launch_on(*this, kernel, count); }
THIMBLE_FRAME_KERNELS(THIMBLE_DEFINE_LAUNCH)

std::size_t GpuLauncher::scratch_bytes(int values, int pairs) {
  Scratch selecting{};
  Scratch sorting{};
  check(select_marked(selecting, nullptr, values, nullptr, nullptr, stream));
  check(sort_descending(sorting, {}, pairs, {}, stream));
  return most(selecting.bytes, sorting.bytes);
}

void GpuLauncher::select(const std::int32_t* values, int count, std::int32_t* selected, std::int32_t* selected_count,
                         Scratch scratch) {
  if (!has_failed()) check(select_marked(scratch, values, count, selected, selected_count, stream));
}

void GpuLauncher::sort(Pairs pairs, int count, Pairs sorted, Scratch scratch) {
  if (!has_failed()) check(sort_descending(scratch, pairs, count, sorted, stream));
}

bool GpuLauncher::check(cudaError_t status) {
  if (status == cudaSuccess) return true;
  cudaGetLastError();
  note(cudaGetErrorString(status));
  return false;
}

Launcher& launcher_for(CUstream_st* stream) {
  static thread_local GpuLauncher launcher;
  launcher.stream = stream;
  return launcher;
}

}  // namespace cuda
}  // namespace thimble
