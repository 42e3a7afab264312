#include "base/byte_reader.h"

#include <algorithm>
#include <limits>

#include "base/error.h"

namespace thimble {

std::string_view ByteReader::zero_terminated_text() {
  const std::string_view rest(reinterpret_cast<const char*>(bytes_.data()) + position_, remaining());
  const std::size_t length = rest.find('\0');
  if (length == std::string_view::npos) {
    fail("{} is cut short: the text at offset {} has no end", subject_, file_position());
  }
  position_ += length + 1;
  return rest.substr(0, length);
}

std::uint64_t ByteReader::varint() {
  const std::uint64_t start = file_position();
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const std::uint64_t byte = u8();
    if (shift == 63 && byte > 1) break;
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  fail("{} is damaged: the number at offset {} has more than 64 bits", subject_, start);
}

ByteReader ByteReader::slice(std::uint64_t position, std::uint64_t count, std::string_view subject) const {
  if (!holds(position, count)) fail_past_end(subject, position, count);
  return {bytes_.subspan(static_cast<std::size_t>(position), static_cast<std::size_t>(count)), subject, order_,
          file_offset_ + position};
}

void ByteReader::fail_past_end(std::string_view subject, std::uint64_t position, std::uint64_t count) const {
  const std::uint64_t offset =
      file_offset_ + std::min(position, std::numeric_limits<std::uint64_t>::max() - file_offset_);
  fail("{} is cut short: it needs {} bytes at offset {}, but the data ends at {}", subject, count, offset,
       file_offset_ + bytes_.size());
}

}  // namespace thimble
