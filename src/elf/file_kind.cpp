#include "elf/file_kind.h"

#include <algorithm>

namespace thimble::elf {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

// Whether the first word outside comments is a command of the linker's language.
bool is_linker_script(std::string_view text) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
    if (!text.starts_with("/*")) break;
    const std::size_t end = text.find("*/", 2);
    if (end == std::string_view::npos) return false;
    text.remove_prefix(end + 2);
  }
  for (const std::string_view command :
       {"GROUP", "INPUT", "OUTPUT_FORMAT", "OUTPUT_ARCH", "SEARCH_DIR", "ENTRY", "SECTIONS", "MEMORY"}) {
    if (!text.starts_with(command)) continue;
    const std::size_t next = text.find_first_not_of(kSpace, command.size());
    if (next != std::string_view::npos && (text[next] == '(' || text[next] == '{')) return true;
  }
  return false;
}

}  // namespace

FileKind identify(Bytes bytes) {
  constexpr std::size_t kBytesRead = 8192;
  const std::string_view start = as_text(bytes).substr(0, kBytesRead);
  if (start.empty()) return FileKind::kEmpty;
  if (start.starts_with("\177ELF")) return FileKind::kElf;
  if (start.starts_with("!<arch>\n") || start.starts_with("!<thin>\n")) return FileKind::kArchive;
  if (start.starts_with("BC\xC0\xDE") || start.starts_with("\xDE\xC0\x17\x0B")) return FileKind::kBitcode;
  if (start.starts_with("\xCF\xFA\xED\xFE") || start.starts_with("\xCE\xFA\xED\xFE")) return FileKind::kMachO;
  if (start.starts_with("MZ")) return FileKind::kWindows;
  return is_linker_script(start) ? FileKind::kLinkerScript : FileKind::kOther;
}

std::string_view describe(FileKind kind) {
  switch (kind) {
    case FileKind::kElf:
      return "an ELF file";
    case FileKind::kArchive:
      return "an archive, where an ELF file should be";
    case FileKind::kBitcode:
      return "an LTO object (LLVM bitcode), whose data has no layout yet; measure the linked file";
    case FileKind::kLinkerScript:
      return "a linker script, not an ELF file; measure the files that it names";
    case FileKind::kMachO:
      return "a Mach-O file, not an ELF file";
    case FileKind::kWindows:
      return "a Windows program or library, not an ELF file";
    case FileKind::kEmpty:
      return "an empty file, not an ELF file";
    case FileKind::kOther:
      break;
  }
  return "not an ELF file or an archive";
}

}  // namespace thimble::elf
