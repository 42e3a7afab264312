// Reads untrusted bytes in either byte order. Every access is checked, and an error names the place in the file.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace thimble {

class ByteReader {
 public:
  ByteReader() = default;
  // `subject`, such as "the section table", opens error messages and must outlive the reader.
  // `file_offset` is where `bytes` lie in their file.
  ByteReader(std::span<const std::byte> bytes, std::string_view subject, std::endian order = std::endian::little,
             std::uint64_t file_offset = 0)
      : bytes_(bytes), subject_(subject), order_(order), file_offset_(file_offset) {}

  std::size_t size() const { return bytes_.size(); }
  std::size_t position() const { return position_; }
  std::size_t remaining() const { return bytes_.size() - position_; }
  bool at_end() const { return remaining() == 0; }
  std::uint64_t file_position() const { return file_offset_ + position_; }

  std::endian order() const { return order_; }
  void set_order(std::endian order) { order_ = order; }

  void seek(std::uint64_t position) {
    require(position, 0);
    position_ = static_cast<std::size_t>(position);
  }
  void skip(std::uint64_t count) { bytes(count); }

  std::span<const std::byte> bytes(std::uint64_t count) {
    require(position_, count);
    const auto taken = bytes_.subspan(position_, static_cast<std::size_t>(count));
    position_ += taken.size();
    return taken;
  }

  std::string_view text(std::uint64_t count) {
    const auto taken = bytes(count);
    return {reinterpret_cast<const char*>(taken.data()), taken.size()};
  }

  // The text before the next zero byte, which is consumed too.
  std::string_view zero_terminated_text();

  // An integer, float or double.
  template <class T>
    requires(std::is_arithmetic_v<T> && !std::is_same_v<T, bool>)
  T read() {
    const std::byte* stored = bytes(sizeof(T)).data();
    std::byte native[sizeof(T)];
    if (order_ == std::endian::native) {
      std::memcpy(native, stored, sizeof(T));
    } else {
      for (std::size_t i = 0; i < sizeof(T); ++i) native[i] = stored[sizeof(T) - 1 - i];
    }
    return std::bit_cast<T>(native);
  }

  std::uint8_t u8() { return read<std::uint8_t>(); }
  std::uint16_t u16() { return read<std::uint16_t>(); }
  std::uint32_t u32() { return read<std::uint32_t>(); }
  std::uint64_t u64() { return read<std::uint64_t>(); }
  // Unsigned LEB128, which is also protobuf's varint.
  std::uint64_t varint();

  // A reader of `count` bytes at `position`. This reader does not move.
  ByteReader slice(std::uint64_t position, std::uint64_t count, std::string_view subject) const;

 private:
  void require(std::uint64_t position, std::uint64_t count) const {
    if (!holds(position, count)) fail_past_end(subject_, position, count);
  }
  bool holds(std::uint64_t position, std::uint64_t count) const {
    return position <= bytes_.size() && count <= bytes_.size() - position;
  }
  [[noreturn]] void fail_past_end(std::string_view subject, std::uint64_t position, std::uint64_t count) const;

  std::span<const std::byte> bytes_;
  std::string_view subject_ = "the data";
  std::endian order_ = std::endian::little;
  std::uint64_t file_offset_ = 0;
  std::size_t position_ = 0;
};

}  // namespace thimble
