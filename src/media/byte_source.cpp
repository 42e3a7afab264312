#include "media/byte_source.h"

#include <algorithm>
#include <cstring>

namespace thimble::media {

std::size_t ByteSource::read_some(std::uint64_t offset, std::span<std::uint8_t> out) const {
  if (file_) return file_->read_some(offset, std::as_writable_bytes(out));
  if (offset >= memory_.size()) return 0;
  const std::size_t count = std::min<std::uint64_t>(out.size(), memory_.size() - offset);
  std::memcpy(out.data(), memory_.data() + offset, count);
  return count;
}

std::uint32_t load_number(std::span<const std::uint8_t> bytes, bool is_big_endian) {
  std::uint32_t number = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) number = number << 8 | bytes[is_big_endian ? i : bytes.size() - 1 - i];
  return number;
}

}  // namespace thimble::media
