// The Block and Warp of cuda/kernels/warps.h, in instructions. For nvcc only.
#pragma once

#include "cuda/kernels/warps.h"

namespace thimble::cuda {

// From compute capability 9.0 on, a kernel can start, and fetch its weights, while the one before it still runs.
// Code that comes from older PTX has neither instruction, whatever it runs on, and must not be launched that way.
THIMBLE_DEVICE void let_next_launch_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

THIMBLE_DEVICE void wait_for_last_launch() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

class GpuWarp {
 public:
  template <class T>
  struct Lanes {
    THIMBLE_DEVICE T& operator[](int /*lane*/) { return own; }

    T own;
  };

  THIMBLE_DEVICE int index() const { return static_cast<int>(threadIdx.x / kLanes); }

  template <class Work>
  THIMBLE_DEVICE void each_lane(Work work) const {
    work(lane());
  }

  template <class FragmentsOf>
  THIMBLE_DEVICE void multiply(FragmentsOf fragments_of) const {
    [[maybe_unused]] const Fragments f = fragments_of(lane());
#if __CUDA_ARCH__ >= 800
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(f.upper[0]), "+f"(f.upper[1]), "+f"(f.lower[0]), "+f"(f.lower[1])
        : "r"(f.a[0]), "r"(f.a[1]), "r"(f.a[2]), "r"(f.a[3]), "r"(f.b[0]), "r"(f.b[1]));
#elif __CUDA_ARCH__ >= 750
    THIMBLE_UNROLL
    for (int i = 0; i < 2; ++i) {
      asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                   : "+f"(f.upper[0]), "+f"(f.upper[1]), "+f"(f.lower[0]), "+f"(f.lower[1])
                   : "r"(f.a[2 * i]), "r"(f.a[2 * i + 1]), "r"(f.b[i]));
    }
#else
    __trap();  // Device::Traits keeps plans from coming here.
#endif
  }

  template <class Combine>
  THIMBLE_DEVICE void reduce(Lanes<float>& values, Combine combine) const {
    THIMBLE_UNROLL
    for (int distance = kLanes / 2; distance > 0; distance /= 2)
      values.own = combine(values.own, __shfl_xor_sync(0xffffffff, values.own, distance));
  }

 private:
  THIMBLE_DEVICE static int lane() { return static_cast<int>(threadIdx.x % kLanes); }
};

class GpuBlock {
 public:
  using Warp = GpuWarp;

  THIMBLE_DEVICE int index() const { return static_cast<int>(blockIdx.x); }
  THIMBLE_DEVICE void wait_for_inputs() const { wait_for_last_launch(); }

  template <class Work>
  THIMBLE_DEVICE void each_warp(Work work) const {
    Warp warp;
    work(warp);
  }

  template <class First, class Second>
  THIMBLE_DEVICE void in_two_phases(First first, Second second) const {
    each_warp(first);
    __syncthreads();
    each_warp(second);
  }

  template <class T>
  THIMBLE_DEVICE T& shared() const {
    __shared__ T value;
    return value;
  }
};

}  // namespace thimble::cuda
