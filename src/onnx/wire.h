// Protobuf messages read straight from a file. protozero's own reader wants a whole message in memory, and a model is
// one message, so this walks fields by file offset and gives protozero a few bytes at a time.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "base/file.h"
#include "base/function_ref.h"

namespace thimble::onnx {

static_assert(std::endian::native == std::endian::little, "ONNX tensors are used as they are stored");

struct ByteRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  std::uint64_t size() const { return end - begin; }
};

// The part of a file that was read last.
class FileWindow {
 public:
  explicit FileWindow(const InputFile& file) : file_(file) {}

  const InputFile& file() const { return file_; }

  void read(std::uint64_t offset, std::span<std::byte> out);
  // Decodes the number at the start of `range`, and moves the start past it.
  std::uint64_t take_varint(ByteRange& range);

 private:
  const char* view(std::uint64_t offset, std::size_t bytes);

  const InputFile& file_;
  ByteRange held_;
  std::array<char, 4096> buffer_;
};

enum class Encoding { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

// A cursor over one message's fields. It is cheap to copy, and a copy goes on from the same place.
// The accessors throw if the field has another encoding, and nothing outside the message is ever read.
class Message {
 public:
  Message(FileWindow& window, ByteRange range) : window_(&window), rest_(range) {}

  // Moves to the next field, if there is one.
  bool next();
  std::uint32_t field() const { return field_; }
  bool is_delimited() const { return encoding_ == Encoding::delimited; }

  std::int64_t integer() const;
  float real() const;
  std::string text() const;
  ByteRange bytes() const;
  Message message() const { return {*window_, bytes()}; }
  // Visits the bits of each number in a repeated field, whether it is packed or not.
  void for_each_number(Encoding encoding, FunctionRef<void(std::uint64_t)> visit) const;

  // A cursor at the last field with this number, which is the one that counts in protobuf.
  std::optional<Message> find(std::uint32_t field) const;
  // Empty if the field is absent.
  std::string text_of(std::uint32_t field) const;

  FileWindow& window() const { return *window_; }
  ByteRange rest() const { return rest_; }

 private:
  std::uint64_t take_number(ByteRange& range, Encoding encoding) const;
  ByteRange take_bytes(ByteRange& range, std::uint64_t count) const;
  void expect(Encoding encoding) const;

  FileWindow* window_;
  ByteRange rest_;
  std::uint64_t field_offset_ = 0;
  std::uint32_t field_ = 0;
  Encoding encoding_ = Encoding::varint;
  std::uint64_t number_ = 0;
  ByteRange payload_;
};

}  // namespace thimble::onnx
