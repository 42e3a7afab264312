// The value of a constant tensor, wherever it is. Weights stay in their file, or stay an unevaluated recipe such as
// "dequantise that constant", until the plan is known to fit and they are packed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "thimble/data_type.h"

namespace thimble::graph {

class Constant;
using ConstantPtr = std::shared_ptr<const Constant>;

// A float32 constant as its file has it, for a kernel that would rather keep it narrow. Element by element,
//   value = (values - zero_points) * scales
struct StoredForm {
  DataType type = DataType::float16;  // Of `values` and `zero_points`.
  ConstantPtr values;                 // In the constant's own shape.
  ConstantPtr scales;                 // float32: one, or one for each position on an axis. Null for 1.
  ConstantPtr zero_points;            // One, or as many as there are scales. Null for 0.
  // How many consecutive values have one position on that axis. Unlike the axis, it holds after a Reshape.
  std::int64_t run = 1;
};

// Immutable and safe to share between graphs and threads. Its address is its identity.
class Constant {
 public:
  virtual ~Constant() = default;

  virtual std::size_t size_bytes() const = 0;

  // Copies out part of the row-major value. `offset_bytes` and the length are whole elements.
  virtual void read(std::size_t offset_bytes, std::span<std::byte> out) const = 0;

  // False if reading any part costs as much as reading the whole, so that it should be read once.
  virtual bool reads_in_parts() const { return true; }

  // The most memory that read() holds for the while, besides `out`.
  virtual std::size_t read_scratch_bytes() const { return 0; }

  // The value, if it is already in memory; otherwise null.
  virtual const std::byte* data() const { return nullptr; }

  // Nothing if the value is not made from a narrower one, or not in such a simple way. Reads none of the values.
  virtual std::optional<StoredForm> stored_form() const { return std::nullopt; }

  template <class T>
  std::vector<T> to_vector() const {
    std::vector<T> values(size_bytes() / sizeof(T));
    read(0, std::as_writable_bytes(std::span(values)));
    return values;
  }
};

// A constant that owns a copy of `bytes`.
ConstantPtr make_constant(std::span<const std::byte> bytes);

}  // namespace thimble::graph
