// All that a network asks of a GPU. gpu/ has the real thing, and the tests have a host twin.
//
// Nothing here throws. Work is queued in order on one stream, and its failures are kept by frames().
#pragma once

#include "cuda/frames/launcher.h"
#include "cuda/layers.h"

#define THIMBLE_LAYER_KERNELS(X) X(Lower) X(ListProducts) X(ConvolveGroups) X(Pool) X(Sample) X(Finish)

namespace thimble::cuda {

// C = A B as cuBLAS has it: column-major, with A of m x k and B of k x n. With channels innermost a column is a pixel,
// so A is the filters, B the input and C the output.
struct Product {
  int m;
  int n;
  int k;
  int lda;
  int ldb;
  int ldc;
  bool adds = false;  // Whether C += A B.
};

class Device {
 public:
  // Of allocations, and of cuBLAS's workspace.
  static constexpr std::size_t kAlignment = 256;

  virtual ~Device() = default;

  virtual const char* name() const = 0;
  virtual Launcher& frames() = 0;

  // Null if there is not that much, which is no failure.
  virtual std::byte* allocate(std::size_t bytes) = 0;
  virtual void release(std::byte* memory) = 0;
  virtual std::size_t free_bytes() = 0;

  // The host's memory may be reused as soon as these return.
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  virtual void wait() = 0;
  // What is queued from now on comes after what the default stream holds.
  virtual void follow_default_stream() = 0;

  THIMBLE_LAYER_KERNELS(THIMBLE_DECLARE_LAUNCH)

  virtual void multiply(const Product& product, const float* a, const float* b, float* c) = 0;
  // No two of the results may overlap.
  virtual void multiply_each(const Product& product, ProductTable table, int count) = 0;
  virtual void set_blas_workspace(Scratch workspace) = 0;

  // Launches and products between these two are kept instead of run, and replace those kept before. If that cannot be
  // done, end_recording() returns false, and none of them has run or failed.
  virtual void begin_recording() = 0;
  virtual bool end_recording() = 0;
  virtual void replay() = 0;
};

// A device, or else a static text that says why there is none.
struct Opened {
  Device* device;
  const char* failure;
};

// The calling thread's current device. With `owns_process`, waiting sleeps instead of spinning, in all of the process.
// Whether it is the GPU or the twin is decided by linking.
Opened open_device(bool owns_process) noexcept;

}  // namespace thimble::cuda
