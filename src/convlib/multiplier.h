// The matrix product behind the algorithms that lower their input: rows of inputs times the prepared filters.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "base/thread_pool.h"
#include "convlib/geometry.h"

namespace thimble::convlib {

// `count` products of the same size. Each has `rows` rows of `depth` inputs, ordered by kernel row, kernel column and
// channel, and gives `rows` rows of `filters` outputs. The outputs follow each other without gaps.
struct Products {
  int count = 1;
  int rows = 0;
  std::ptrdiff_t row_stride = 0;  // Of the inputs: the leading dimension.
  FunctionRef<const float*(int product)> input;
  float* output = nullptr;
};

class Multiplier {
 public:
  virtual ~Multiplier() = default;

  virtual std::size_t weight_bytes() const = 0;
  virtual double cost_ns(int count, int rows) const = 0;

  virtual void prepare(const float* weights, std::span<const float> bias) = 0;
  virtual void multiply(const Products& products, ThreadPool& pool) const = 0;
};

// The engine's kernel, with weights that are packed once.
std::unique_ptr<Multiplier> make_packed_multiplier(const Geometry& geometry);

}  // namespace thimble::convlib
