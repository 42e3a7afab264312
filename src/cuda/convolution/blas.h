// What convolution by lowering asks of a GPU beyond a Device: cuBLAS, and the kernels that feed it. Only
// libthimble-conv-cuda has this. Its work goes on the device's stream, and its failures are the device's.
#pragma once

#include <memory>

#include "cuda/convolution/lowering_kernels.h"
#include "cuda/device.h"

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
};

class Blas {
 public:
  virtual ~Blas() = default;

  // Each runs the kernel for each index below `count`, which is positive.
  virtual void launch(const Lower& kernel, int count) = 0;
  virtual void launch(const ListProducts& kernel, int count) = 0;
  virtual void launch(const AddBias& kernel, int count) = 0;

  virtual void multiply(const Product& product, const float* a, const float* b, float* c) = 0;
  // No two of the results may overlap.
  virtual void multiply_each(const Product& product, ProductTable table, int count) = 0;
};

// Null after a failure. It must not outlive the device. Whether it is the GPU's or the twin's is decided by linking.
std::unique_ptr<Blas> open_blas(Device& device);

}  // namespace thimble::cuda
