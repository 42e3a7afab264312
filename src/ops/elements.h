// Elements of any type, read and written as double or int64. Plain loops are written once against these functions
// instead of once for each type, which keeps the machine code small.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ops/operator.h"

namespace thimble::ops {

inline bool is_real(DataType type) { return type == DataType::float32 || type == DataType::float64; }

// The type with this ONNX number. Throws unless tensors can be computed in it.
DataType computable_type(std::int64_t number);

std::int64_t count_of(const TensorRef& tensor);
std::size_t bytes_of(const TensorRef& tensor);

inline float* floats_of(const TensorRef& tensor) { return static_cast<float*>(tensor.data); }
std::byte* address_of(const TensorRef& tensor, std::int64_t index);

double real_at(const TensorRef& tensor, std::int64_t index);
// Reals are truncated, and a uint64 keeps its bits.
std::int64_t integer_at(const TensorRef& tensor, std::int64_t index);

// Both convert as Cast does: reals are truncated, integers wrap, and anything but zero is true.
void set_real(const TensorRef& tensor, std::int64_t index, double value);
void set_integer(const TensorRef& tensor, std::int64_t index, std::int64_t value);

// Rounds to the nearest integer, ties to even, adds `zero_point` and saturates to the tensor's integer type.
void set_quantised(const TensorRef& tensor, std::int64_t index, double value, std::int64_t zero_point);

void copy_element(const TensorRef& to, std::int64_t to_index, const TensorRef& from, std::int64_t from_index);
// The tensors have as many bytes as each other.
void copy_all(const TensorRef& to, const TensorRef& from);

// Negative, zero or positive. The order is total: NaN is above every number.
int compare_elements(const TensorRef& tensor, std::int64_t a, std::int64_t b);

// A running sum or product: in double for reals, and exact but wrapping for integers.
class Accumulator {
 public:
  explicit Accumulator(DataType type, int initial = 0) : is_real_(is_real(type)), real_(initial), integer_(initial) {}

  void add(const TensorRef& tensor, std::int64_t index);
  void add(const Accumulator& other);
  void add_product(const TensorRef& a, std::int64_t a_index, const TensorRef& b, std::int64_t b_index);
  void multiply(const TensorRef& tensor, std::int64_t index);
  void store(const TensorRef& tensor, std::int64_t index) const;

 private:
  bool is_real_;
  double real_;
  std::uint64_t integer_;
};

}  // namespace thimble::ops
