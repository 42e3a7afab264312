// The first directory of a TIFF structure, which is also what EXIF and a JPEG's index of further pictures are made of.
#pragma once

#include <cstdint>
#include <optional>

#include "media/byte_source.h"

namespace thimble::media {

// It reads nothing outside the `length` bytes at `offset`. A structure that makes no sense has no entries.
class TiffDirectory {
 public:
  struct Entry {
    std::uint32_t tag = 0;
    std::uint32_t value_bytes = 0;  // Of each.
    std::uint64_t count = 0;
    std::uint64_t offset = 0;  // Of the first value, in the structure.
  };

  TiffDirectory(const ByteSource& bytes, std::uint64_t offset, std::uint64_t length);

  // Nothing after the last one.
  std::optional<Entry> entry(std::uint64_t index) const;
  // The largest of an entry's first `count` values, as unsigned numbers. Nothing if there is none, or one is cut off.
  std::optional<std::uint64_t> largest(const Entry& entry, std::uint64_t count = 1) const;
  // The first value of the first entry with this tag.
  std::optional<std::uint64_t> find(std::uint32_t tag) const;

 private:
  bool read(std::uint64_t at, std::span<std::uint8_t> out) const;
  std::uint64_t number(const std::uint8_t* at, std::size_t size) const;

  const ByteSource& bytes_;
  const std::uint64_t offset_;
  const std::uint64_t length_;
  bool is_big_endian_ = false;
  std::size_t word_bytes_ = 4;  // 8 in a BigTIFF.
  std::uint64_t first_entry_ = 0;
  std::uint64_t entries_ = 0;
};

}  // namespace thimble::media
