// A kernel is a struct with an operator() that does the work of one index. The GPU and the host twin run the same one,
// in any order, so no index may read what another index of the same launch writes.
//
// This folder builds by itself and as C++14, for the original Jetson Nano's CUDA 10.2 and GCC 7.
#pragma once

#include <math.h>

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define THIMBLE_ANYWHERE __host__ __device__
#else
#define THIMBLE_ANYWHERE
#endif

namespace thimble {
namespace cuda {

// As std::min and std::max, which device code cannot call.
template <class T>
THIMBLE_ANYWHERE T least(T a, T b) {
  return b < a ? b : a;
}

template <class T>
THIMBLE_ANYWHERE T most(T a, T b) {
  return a < b ? b : a;
}

template <class T>
THIMBLE_ANYWHERE T clamped(T value, T low, T high) {
  return least(most(value, low), high);
}

// One axis of a launch's index. A GPU has no instruction for division, so this multiplies by the reciprocal.
class Extent {
 public:
  // Positive.
  Extent(int size = 1) : size_(size) {
    const auto divisor = static_cast<std::uint64_t>(size);
    while ((std::uint64_t{1} << shift_) < divisor) ++shift_;
    reciprocal_ = static_cast<std::uint32_t>((((std::uint64_t{1} << shift_) - divisor) << 32) / divisor + 1);
  }

  THIMBLE_ANYWHERE int size() const { return size_; }

  // Returns index % size, and leaves index / size. The index is not negative.
  THIMBLE_ANYWHERE int take(int& index) const {
    const int whole = index;
    const auto bits = static_cast<std::uint32_t>(whole);
    index = static_cast<int>((static_cast<std::uint32_t>((std::uint64_t{bits} * reciprocal_) >> 32) + bits) >> shift_);
    return whole - index * size_;
  }

 private:
  int size_;
  int shift_ = 0;
  std::uint32_t reciprocal_;
};

}  // namespace cuda
}  // namespace thimble
