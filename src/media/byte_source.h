// Encoded bytes, in a file or in the caller's memory, read at any offset.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/file.h"

namespace thimble::media {

class ByteSource {
 public:
  explicit ByteSource(const std::string& path) : file_(path) {}
  explicit ByteSource(std::span<const std::byte> memory) : memory_(memory) {}

  std::uint64_t size() const { return file_ ? file_->size() : memory_.size(); }

  // One of these is null or empty.
  const InputFile* file() const { return file_ ? &*file_ : nullptr; }
  std::span<const std::byte> memory() const { return memory_; }

  // Returns the bytes read, fewer than asked only at the end.
  std::size_t read_some(std::uint64_t offset, std::span<std::uint8_t> out) const;

  // Whether there were enough bytes to fill `out`.
  bool read(std::uint64_t offset, std::span<std::uint8_t> out) const { return read_some(offset, out) == out.size(); }

 private:
  std::optional<InputFile> file_;
  std::span<const std::byte> memory_;
};

// An unsigned number of up to four bytes.
std::uint32_t load_number(std::span<const std::uint8_t> bytes, bool is_big_endian = true);

}  // namespace thimble::media
