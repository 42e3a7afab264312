#include "elf/library_cache.h"

#include "base/error.h"
#include "elf/elf_file.h"

namespace thimble::elf {

std::multimap<std::string, std::string> read_library_cache(const std::string& path) try {
  constexpr std::string_view kMagic = "glibc-ld.so.cache1.1";
  constexpr std::size_t kHeaderBytes = 48;
  const MappedFile file(path);
  // Before glibc 2.32, a table in an older format came first.
  const std::size_t start = as_text(file.bytes()).find(kMagic);
  if (start == std::string_view::npos) return {};
  ByteReader cache(file.bytes().subspan(start), "the library cache", std::endian::native);
  cache.seek(kMagic.size());
  const std::uint32_t count = cache.u32();
  cache.seek(kHeaderBytes);

  std::multimap<std::string, std::string> paths;
  for (std::uint32_t i = 0; i < count; ++i) {
    cache.skip(4);  // Flags.
    const std::string_view name = string_at(cache, cache.u32());
    const std::string_view library = string_at(cache, cache.u32());
    cache.skip(4);  // Kernel version.
    const std::uint64_t processor_features = cache.u64();
    if (processor_features == 0) paths.emplace(name, library);
  }
  return paths;
} catch (const Error&) {
  return {};
}

}  // namespace thimble::elf
