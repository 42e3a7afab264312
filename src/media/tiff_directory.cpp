#include "media/tiff_directory.h"

#include <algorithm>

namespace thimble::media {
namespace {

constexpr std::uint64_t kBigTiffVersion = 43;
constexpr std::uint64_t kMostEntries = 0xFFFF;
// By the number of the type. One that is not known is read as a short, the usual one.
constexpr std::uint8_t kValueBytes[] = {2, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 2, 2, 8, 8, 8};

}  // namespace

TiffDirectory::TiffDirectory(const ByteSource& bytes, std::uint64_t offset, std::uint64_t length)
    : bytes_(bytes), offset_(offset), length_(length) {
  std::uint8_t header[16];
  if (!read(0, header) || header[0] != header[1] || (header[0] != 'M' && header[0] != 'I')) return;
  is_big_endian_ = header[0] == 'M';
  const bool is_big = number(header + 2, 2) == kBigTiffVersion;
  word_bytes_ = is_big ? 8 : 4;
  const std::uint64_t directory = number(header + word_bytes_, word_bytes_);
  const std::size_t count_bytes = is_big ? 8 : 2;
  if (!read(directory, {header, count_bytes})) return;
  first_entry_ = directory + count_bytes;
  entries_ = std::min(number(header, count_bytes), kMostEntries);
}

// An entry holds a tag, a type, a count, and then the values if they fit a word, or else where they are.
std::optional<TiffDirectory::Entry> TiffDirectory::entry(std::uint64_t index) const {
  std::uint8_t fields[20];
  const std::size_t entry_bytes = 4 + 2 * word_bytes_;
  const std::uint64_t at = first_entry_ + index * entry_bytes;
  if (index >= entries_ || !read(at, {fields, entry_bytes})) return std::nullopt;
  const std::uint64_t type = number(fields + 2, 2);
  const std::uint32_t value_bytes = kValueBytes[type < sizeof kValueBytes ? type : 0];
  const std::uint64_t count = number(fields + 4, word_bytes_);
  const bool is_inline = count <= word_bytes_ / value_bytes;
  return Entry{static_cast<std::uint32_t>(number(fields, 2)), value_bytes, count,
               is_inline ? at + 4 + word_bytes_ : number(fields + 4 + word_bytes_, word_bytes_)};
}

std::optional<std::uint64_t> TiffDirectory::largest(const Entry& entry, std::uint64_t count) const {
  std::optional<std::uint64_t> most;
  std::uint8_t values[1024];
  count = std::min(count, entry.count);
  for (std::uint64_t done = 0; done < count;) {
    const std::size_t some = std::min<std::uint64_t>(count - done, sizeof values / entry.value_bytes);
    if (!read(entry.offset + done * entry.value_bytes, {values, some * entry.value_bytes})) return std::nullopt;
    for (std::size_t i = 0; i < some; ++i)
      most = std::max(most.value_or(0), number(values + i * entry.value_bytes, entry.value_bytes));
    done += some;
  }
  return most;
}

std::optional<std::uint64_t> TiffDirectory::find(std::uint32_t tag) const {
  for (std::uint64_t index = 0; const std::optional<Entry> each = entry(index); ++index) {
    if (each->tag == tag) return largest(*each);
  }
  return std::nullopt;
}

bool TiffDirectory::read(std::uint64_t at, std::span<std::uint8_t> out) const {
  return at <= length_ && out.size() <= length_ - at && bytes_.read(offset_ + at, out);
}

std::uint64_t TiffDirectory::number(const std::uint8_t* at, std::size_t size) const {
  if (size <= 4) return load_number({at, size}, is_big_endian_);
  const std::uint64_t first = load_number({at, 4}, is_big_endian_);
  const std::uint64_t second = load_number({at + 4, 4}, is_big_endian_);
  return is_big_endian_ ? first << 32 | second : second << 32 | first;
}

}  // namespace thimble::media
