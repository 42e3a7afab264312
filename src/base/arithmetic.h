// Integer helpers. Sizes that come from a file go through the checked ones.
#pragma once

#include <type_traits>
#include <utility>

#include "base/error.h"

namespace thimble {

template <class T>
constexpr T divide_up(T value, std::type_identity_t<T> divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
constexpr T round_up(T value, std::type_identity_t<T> multiple) {
  return divide_up(value, multiple) * multiple;
}

template <class T>
T checked_add(T a, std::type_identity_t<T> b) {
  T sum;
  if (__builtin_add_overflow(a, b, &sum)) fail("a size is too large: {} + {}", a, b);
  return sum;
}

template <class T>
T checked_multiply(T a, std::type_identity_t<T> b) {
  T product;
  if (__builtin_mul_overflow(a, b, &product)) fail("a size is too large: {} x {}", a, b);
  return product;
}

template <class To, class From>
To checked_cast(From value) {
  if (!std::in_range<To>(value)) fail("the number {} is out of range", value);
  return static_cast<To>(value);
}

}  // namespace thimble
