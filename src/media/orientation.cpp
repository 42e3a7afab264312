#include "media/orientation.h"

#include <span>

namespace thimble::media {
namespace {

constexpr std::uint32_t kOrientationTag = 0x0112;
constexpr std::uint32_t kLongType = 4;

Orientation from_exif_value(std::uint32_t value) {
  return {.reverses_columns = value == 2 || value == 3 || value == 7 || value == 8,
          .reverses_rows = value == 3 || value == 4 || value == 6 || value == 7,
          .transposes = value >= 5 && value <= 8};
}

}  // namespace

Orientation read_exif_orientation(const ByteSource& bytes, std::uint64_t offset, std::uint64_t length) {
  const auto read = [&](std::uint64_t at, std::span<std::uint8_t> out) {
    return at + out.size() <= length && bytes.read(offset + at, out);
  };
  std::uint8_t header[8];
  if (!read(0, header) || header[0] != header[1] || (header[0] != 'M' && header[0] != 'I')) return {};
  const auto number = [&](const std::uint8_t* at, std::size_t size) {
    return load_number({at, size}, header[0] == 'M');
  };

  const std::uint64_t directory = number(header + 4, 4);
  std::uint8_t count[2];
  if (!read(directory, count)) return {};
  // An entry holds a tag, a type, a count and a value.
  std::uint8_t entry[12];
  for (std::uint32_t i = 0; i < number(count, 2) && read(directory + 2 + i * sizeof entry, entry); ++i) {
    if (number(entry, 2) != kOrientationTag) continue;
    return from_exif_value(number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2));
  }
  return {};
}

}  // namespace thimble::media
