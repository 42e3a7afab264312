// What the values of an image's rows are. Rows are addressed in bytes, so this is all that says how to read them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "base/check.h"
#include "thimble/data_type.h"

namespace thimble::conv {

// ONNX's number for it. DataType has no name for it, since no tensor that a caller sees has this type.
inline constexpr DataType kBfloat16{16};

// A stored value q stands for (q - zero_point) * scale.
struct Element {
  DataType type = DataType::float32;
  std::int16_t zero_point = 0;
  float scale = 1;

  // Of the types that an image's rows can have. A whole tensor may have any, and graph::element_bytes() knows those.
  std::ptrdiff_t bytes() const {
    if (type == DataType::float32) return 4;
    if (type == DataType::float16 || type == kBfloat16) return 2;
    THIMBLE_DEBUG_CHECK(type == DataType::int8 || type == DataType::uint8);
    return 1;
  }

  // Whether the values may be read as T.
  template <class T>
  bool is() const {
    using Value = std::remove_const_t<T>;
    if constexpr (std::is_same_v<Value, float>) {
      return type == DataType::float32;
    } else if constexpr (std::is_same_v<Value, std::int8_t>) {
      return type == DataType::int8;
    } else {
      static_assert(std::is_same_v<Value, std::uint8_t>);
      return type == DataType::uint8;
    }
  }

  bool operator==(const Element&) const = default;
};

// Of 16-bit rows on this architecture.
#if defined(__aarch64__)
inline constexpr Element kHalfElement{DataType::float16};
#else
inline constexpr Element kHalfElement{kBfloat16};
#endif

}  // namespace thimble::conv
