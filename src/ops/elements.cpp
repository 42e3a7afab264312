#include "ops/elements.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace thimble::ops {
namespace {

constexpr double kTwoTo63 = 0x1p63;

template <class T>
T& element(const TensorRef& tensor, std::int64_t index) {
  return static_cast<T*>(tensor.data)[index];
}

// A C++ conversion is undefined outside the range.
std::int64_t truncate(double value) {
  if (std::isnan(value)) return 0;
  if (value >= kTwoTo63) return INT64_MAX;
  return value <= -kTwoTo63 ? INT64_MIN : static_cast<std::int64_t>(value);
}

template <class T>
int compare(T a, T b) {
  return static_cast<int>(a > b) - static_cast<int>(a < b);
}

}  // namespace

DataType computable_type(std::int64_t number) {
  const auto type = static_cast<DataType>(std::in_range<std::uint8_t>(number) ? number : 0);
  if (graph::element_bytes(type) == 0 || type == DataType::float16) {
    fail("computing in ONNX's element type {} is not implemented", number);
  }
  return type;
}

std::int64_t count_of(const TensorRef& tensor) { return tensor.shape.element_count(); }

std::size_t bytes_of(const TensorRef& tensor) { return graph::tensor_bytes(tensor.type, tensor.shape); }

std::byte* address_of(const TensorRef& tensor, std::int64_t index) {
  return static_cast<std::byte*>(tensor.data) + index * static_cast<std::int64_t>(graph::element_bytes(tensor.type));
}

double real_at(const TensorRef& tensor, std::int64_t index) {
  if (tensor.type == DataType::float32) return element<float>(tensor, index);
  if (tensor.type == DataType::float64) return element<double>(tensor, index);
  if (tensor.type == DataType::uint64) return static_cast<double>(element<std::uint64_t>(tensor, index));
  return static_cast<double>(integer_at(tensor, index));
}

std::int64_t integer_at(const TensorRef& tensor, std::int64_t index) {
  switch (tensor.type) {
    case DataType::float32:
      return truncate(element<float>(tensor, index));
    case DataType::float64:
      return truncate(element<double>(tensor, index));
    case DataType::boolean:
      return element<std::uint8_t>(tensor, index) != 0 ? 1 : 0;
    case DataType::uint8:
      return element<std::uint8_t>(tensor, index);
    case DataType::int8:
      return element<std::int8_t>(tensor, index);
    case DataType::uint16:
      return element<std::uint16_t>(tensor, index);
    case DataType::int16:
      return element<std::int16_t>(tensor, index);
    case DataType::uint32:
      return element<std::uint32_t>(tensor, index);
    case DataType::int32:
      return element<std::int32_t>(tensor, index);
    default:
      return element<std::int64_t>(tensor, index);
  }
}

void set_real(const TensorRef& tensor, std::int64_t index, double value) {
  if (tensor.type == DataType::float32) {
    element<float>(tensor, index) = static_cast<float>(value);
  } else if (tensor.type == DataType::float64) {
    element<double>(tensor, index) = value;
  } else if (tensor.type == DataType::boolean) {
    set_integer(tensor, index, value != 0 ? 1 : 0);
  } else if (tensor.type == DataType::uint64 && value >= kTwoTo63) {
    element<std::uint64_t>(tensor, index) = value >= 2 * kTwoTo63 ? UINT64_MAX : static_cast<std::uint64_t>(value);
  } else {
    set_integer(tensor, index, truncate(value));
  }
}

void set_integer(const TensorRef& tensor, std::int64_t index, std::int64_t value) {
  switch (tensor.type) {
    case DataType::float32:
      element<float>(tensor, index) = static_cast<float>(value);
      return;
    case DataType::float64:
      element<double>(tensor, index) = static_cast<double>(value);
      return;
    case DataType::boolean:
      element<std::uint8_t>(tensor, index) = value != 0 ? 1 : 0;
      return;
    case DataType::uint8:
    case DataType::int8:
      element<std::uint8_t>(tensor, index) = static_cast<std::uint8_t>(value);
      return;
    case DataType::uint16:
    case DataType::int16:
      element<std::uint16_t>(tensor, index) = static_cast<std::uint16_t>(value);
      return;
    case DataType::uint32:
    case DataType::int32:
      element<std::uint32_t>(tensor, index) = static_cast<std::uint32_t>(value);
      return;
    default:
      element<std::int64_t>(tensor, index) = value;
  }
}

void set_quantised(const TensorRef& tensor, std::int64_t index, double value, std::int64_t zero_point) {
  const DataType type = tensor.type;
  const bool is_unsigned =
      type == DataType::uint8 || type == DataType::uint16 || type == DataType::uint32 || type == DataType::uint64;
  const double levels = std::ldexp(1.0, 8 * static_cast<int>(graph::element_bytes(type)));
  const double least = is_unsigned ? 0 : -levels / 2;
  const double rounded = std::nearbyint(value) + static_cast<double>(zero_point);
  set_real(tensor, index, std::clamp(rounded, least, least + levels - 1));
}

void copy_element(const TensorRef& to, std::int64_t to_index, const TensorRef& from, std::int64_t from_index) {
  if (to.type == DataType::float32 && from.type == DataType::float32) {
    element<float>(to, to_index) = element<float>(from, from_index);
  } else if (is_real(from.type) || (from.type == DataType::uint64 && is_real(to.type))) {
    set_real(to, to_index, real_at(from, from_index));
  } else {
    set_integer(to, to_index, integer_at(from, from_index));
  }
}

void copy_all(const TensorRef& to, const TensorRef& from) {
  const std::size_t bytes = bytes_of(to);
  if (bytes != 0 && to.data != from.data) std::memcpy(to.data, from.data, bytes);
}

int compare_elements(const TensorRef& tensor, std::int64_t a, std::int64_t b) {
  if (tensor.type == DataType::uint64) {
    return compare(element<std::uint64_t>(tensor, a), element<std::uint64_t>(tensor, b));
  }
  if (!is_real(tensor.type)) return compare(integer_at(tensor, a), integer_at(tensor, b));
  const double x = real_at(tensor, a);
  const double y = real_at(tensor, b);
  return std::isunordered(x, y) ? compare(std::isnan(x), std::isnan(y)) : compare(x, y);
}

void Accumulator::add(const TensorRef& tensor, std::int64_t index) {
  if (is_real_) {
    real_ += real_at(tensor, index);
  } else {
    integer_ += static_cast<std::uint64_t>(integer_at(tensor, index));
  }
}

void Accumulator::add(const Accumulator& other) {
  real_ += other.real_;
  integer_ += other.integer_;
}

void Accumulator::add_product(const TensorRef& a, std::int64_t a_index, const TensorRef& b, std::int64_t b_index) {
  if (is_real_) {
    real_ += real_at(a, a_index) * real_at(b, b_index);
  } else {
    integer_ += static_cast<std::uint64_t>(integer_at(a, a_index)) * static_cast<std::uint64_t>(integer_at(b, b_index));
  }
}

void Accumulator::multiply(const TensorRef& tensor, std::int64_t index) {
  if (is_real_) {
    real_ *= real_at(tensor, index);
  } else {
    integer_ *= static_cast<std::uint64_t>(integer_at(tensor, index));
  }
}

void Accumulator::store(const TensorRef& tensor, std::int64_t index) const {
  is_real_ ? set_real(tensor, index, real_) : set_integer(tensor, index, static_cast<std::int64_t>(integer_));
}

}  // namespace thimble::ops
