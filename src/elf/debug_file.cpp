#include "elf/debug_file.h"

#include <unistd.h>
#include <zlib.h>

#include <optional>

#include "base/arithmetic.h"
#include "base/paths.h"

namespace thimble::elf {
namespace {

struct DebugLink {
  std::string name;
  std::uint32_t checksum;
};

std::optional<DebugLink> read_debug_link(const ElfFile& file) {
  const Section* section = file.find_section(".gnu_debuglink");
  if (section == nullptr) return std::nullopt;
  ByteReader link = file.content(*section, "the link to the debug file");
  const std::string_view name = link.zero_terminated_text();
  link.seek(round_up(link.position(), 4));
  return DebugLink{std::string(name), link.u32()};
}

bool belongs(const std::string& candidate, std::string_view id, const std::optional<DebugLink>& link) {
  if (access(candidate.c_str(), R_OK) != 0) return false;
  try {
    const MappedFile mapped(candidate);
    const ElfFile debug(mapped.bytes());
    if (debug.find_section(SHT_SYMTAB) == nullptr) return false;
    if (!id.empty()) return debug.build_id() == id;
    const Bytes bytes = mapped.bytes();
    return link && crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) == link->checksum;
  } catch (const Error&) {
    return false;  // The file itself can still be measured, and its report says that symbols are missing.
  }
}

}  // namespace

std::string build_id_path(const std::string& folder, std::string_view id) {
  std::string digits;
  for (const char byte : id) digits += format("{:02x}", static_cast<unsigned char>(byte));
  return format("{}/.build-id/{}/{}.debug", folder, digits.substr(0, 2), digits.substr(2));
}

bool has_dwarf(const ElfFile& file) {
  return file.find_section(".debug_info") != nullptr || file.find_section(".zdebug_info") != nullptr;
}

std::string find_debug_file(const ElfFile& file, const std::string& path,
                            const std::vector<std::string>& debug_folders) {
  const std::string_view id = file.build_id();
  const std::optional<DebugLink> link = read_debug_link(file);
  const std::string home = folder_of(real_path(path));

  std::vector<std::string> candidates;
  if (link) candidates = {format("{}/{}", home, link->name), format("{}/.debug/{}", home, link->name)};
  for (const std::string& folder : debug_folders) {
    if (!id.empty()) candidates.push_back(build_id_path(folder, id));
    if (link) candidates.push_back(format("{}{}/{}", folder, home, link->name));
    if (link) candidates.push_back(format("{}/{}", folder, link->name));
  }
  for (const std::string& candidate : candidates) {
    if (belongs(candidate, id, link)) return candidate;
  }
  return "";
}

}  // namespace thimble::elf
