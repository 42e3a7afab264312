#include "onnx/stored_constant.h"

#include <array>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/float16.h"
#include "graph/data_type.h"
#include "onnx/schema.h"

namespace thimble::onnx {
namespace {

// Enough for shapes, axes and scales, which planning reads again and again.
constexpr std::size_t kMaxBytesInMemory = 256;

class StoredConstant : public graph::Constant {
 public:
  StoredConstant(FilePtr file, DataType stored, std::size_t count)
      : file_(std::move(file)), stored_(stored), count_(count) {}

  std::size_t size_bytes() const final { return count_ * value_bytes(); }

  void read(std::size_t offset_bytes, std::span<std::byte> out) const final {
    THIMBLE_CHECK(offset_bytes <= size_bytes() && out.size() <= size_bytes() - offset_bytes);
    const std::size_t first = offset_bytes / value_bytes();
    if (stored_ == DataType::float16) {
      read_stored(first, out.first(out.size() / 2));
      widen_in_place(out);
      return;
    }
    read_stored(first, out);
    if (stored_ == DataType::boolean) {  // Any other byte would be undefined behaviour as a bool.
      for (std::byte& value : out) value = std::byte{value != std::byte{0}};
    }
  }

  std::optional<graph::StoredForm> stored_form() const final {
    if (stored_ != DataType::float16) return std::nullopt;
    return graph::StoredForm{.type = stored_, .values = read_as(DataType::uint16)};
  }

 protected:
  // The same bits in the same file, taken as another type of the same size.
  virtual graph::ConstantPtr read_as(DataType type) const = 0;
  // Fills `out` with values in their stored type, from the one at index `first`.
  virtual void read_stored(std::size_t first, std::span<std::byte> out) const = 0;

  FilePtr file_;
  DataType stored_;
  std::size_t count_;

 private:
  std::size_t value_bytes() const { return graph::element_bytes(computed_type(stored_)); }

  // Backwards, so that no half is overwritten before it is read.
  static void widen_in_place(std::span<std::byte> values) {
    for (std::size_t i = values.size() / sizeof(float); i-- > 0;) {
      std::uint16_t half = 0;
      std::memcpy(&half, &values[i * sizeof half], sizeof half);
      const float value = float16_to_float(half);
      std::memcpy(&values[i * sizeof value], &value, sizeof value);
    }
  }
};

class RawConstant final : public StoredConstant {
 public:
  RawConstant(FilePtr file, std::uint64_t offset, DataType stored, std::size_t count)
      : StoredConstant(std::move(file), stored, count), offset_(offset) {}

 private:
  void read_stored(std::size_t first, std::span<std::byte> out) const override {
    file_->read(offset_ + first * graph::element_bytes(stored_), out);
  }

  graph::ConstantPtr read_as(DataType type) const override { return make_raw_constant(file_, offset_, type, count_); }

  std::uint64_t offset_;
};

class ListedConstant final : public StoredConstant {
 public:
  ListedConstant(FilePtr file, ByteRange tensor, DataType stored, std::size_t count)
      : StoredConstant(std::move(file), stored, count), tensor_(tensor) {}

  bool reads_in_parts() const override { return false; }

 private:
  Encoding encoding() const {
    if (stored_ == DataType::float32) return Encoding::fixed32;
    return stored_ == DataType::float64 ? Encoding::fixed64 : Encoding::varint;
  }

  void read_stored(std::size_t first, std::span<std::byte> out) const override {
    const std::size_t bytes = graph::element_bytes(stored_);
    const std::size_t end = first + out.size() / bytes;
    std::size_t index = 0;
    FileWindow window(*file_);
    for (Message tensor(window, tensor_); tensor.next();) {
      if (tensor.field() != list_field_of(stored_)) continue;
      tensor.for_each_number(encoding(), [&](std::uint64_t bits) {
        if (index >= first && index < end) std::memcpy(&out[(index - first) * bytes], &bits, bytes);
        ++index;
      });
    }
    if (index != count_) {
      fail("the tensor at byte {} of the model holds {} values, but its shape needs {}", tensor_.begin, index, count_);
    }
  }

  graph::ConstantPtr read_as(DataType type) const override {
    return make_listed_constant(file_, tensor_, type, count_);
  }

  ByteRange tensor_;
};

}  // namespace

std::uint32_t list_field_of(DataType stored) {
  switch (stored) {
    case DataType::float32:
      return TensorField::float_data;
    case DataType::float64:
      return TensorField::double_data;
    case DataType::int64:
      return TensorField::int64_data;
    case DataType::uint32:
    case DataType::uint64:
      return TensorField::uint64_data;
    default:
      return TensorField::int32_data;
  }
}

graph::ConstantPtr make_raw_constant(FilePtr file, std::uint64_t offset, DataType stored, std::size_t count) {
  return std::make_shared<RawConstant>(std::move(file), offset, stored, count);
}

graph::ConstantPtr make_listed_constant(FilePtr file, ByteRange tensor, DataType stored, std::size_t count) {
  return std::make_shared<ListedConstant>(std::move(file), tensor, stored, count);
}

graph::ConstantPtr load_if_small(graph::ConstantPtr constant) {
  if (constant->size_bytes() > kMaxBytesInMemory) return constant;
  std::array<std::byte, kMaxBytesInMemory> buffer;
  const std::span value = std::span(buffer).first(constant->size_bytes());
  constant->read(0, value);
  return graph::make_constant(value);
}

}  // namespace thimble::onnx
