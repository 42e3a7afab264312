#include "elf/zstd_sections.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/arithmetic.h"
#include "base/byte_size.h"
#include "base/error.h"
#include "elf/elf_file.h"

namespace thimble::elf {
namespace {

constexpr std::uint32_t kZstd = 2;  // ELFCOMPRESS_ZSTD
constexpr std::uint64_t kLargestExpandedBytes = 8 * kGiB;
constexpr std::uint64_t kAlignment = 16;

template <class T>
T read_at(Bytes bytes, std::uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(T)) fail("a header lies outside the file");
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

struct Packed {
  std::size_t index;
  std::uint64_t bytes;   // Once expanded.
  std::uint64_t offset;  // In the copy, after all of the original.
};

}  // namespace

FileDescriptor open_without_zstd(const std::string& path) {
  FileDescriptor original(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (original.get() < 0) fail_with_errno("open", path);
  const MappedFile mapped(path);
  const Bytes bytes = mapped.bytes();
  const ElfFile file(bytes);
  if (!file.is_64_bit() || file.order() != std::endian::native) return original;

  std::vector<Packed> packed;
  std::uint64_t end = bytes.size();
  for (std::size_t i = 0; i < file.sections().size(); ++i) {
    const Section& section = file.sections()[i];
    if ((section.flags & SHF_COMPRESSED) == 0 || section.type == SHT_NOBITS || section.size < sizeof(Elf64_Chdr))
      continue;
    const auto header = read_at<Elf64_Chdr>(bytes, section.offset);
    if (header.ch_type != kZstd) continue;
    packed.push_back({i, header.ch_size, round_up(end, kAlignment)});
    end = packed.back().offset + std::min(header.ch_size, kLargestExpandedBytes);
    if (end >= kLargestExpandedBytes)
      fail("its debug sections expand to over {}", format_byte_size(kLargestExpandedBytes));
  }
  if (packed.empty()) return original;

  FileDescriptor copy(memfd_create("debug", MFD_CLOEXEC));
  const auto write_at = [&](std::uint64_t offset, Bytes content) {
    for (ssize_t written = 0; !content.empty(); offset += written, content = content.subspan(written)) {
      written = pwrite(copy.get(), content.data(), content.size(), static_cast<off_t>(offset));
      if (written <= 0) fail_with_errno("expand", path);
    }
  };
  write_at(0, bytes);
  const auto header = read_at<Elf64_Ehdr>(bytes, 0);
  for (const Packed& item : packed) {
    const Section& section = file.sections()[item.index];
    const Bytes input = bytes.subspan(section.offset, section.size).subspan(sizeof(Elf64_Chdr));
    const Pages output(item.bytes);
    if (ZSTD_decompress(output.data(), output.size(), input.data(), input.size()) != item.bytes) {
      fail("its section {} is not valid zstd", section.name);
    }
    write_at(item.offset, output.bytes());
    const std::uint64_t place = header.e_shoff + item.index * header.e_shentsize;
    auto entry = read_at<Elf64_Shdr>(bytes, place);
    entry.sh_flags &= ~std::uint64_t{SHF_COMPRESSED};
    entry.sh_offset = item.offset;
    entry.sh_size = item.bytes;
    entry.sh_addralign = 1;
    write_at(place, std::as_bytes(std::span(&entry, 1)));
  }
  return copy;
}

}  // namespace thimble::elf
