// The writable data of a program or shared library, and the pages that it takes.
#pragma once

#include <string>
#include <vector>

#include "elf/cow/usage.h"
#include "elf/elf_file.h"

namespace thimble::elf {

// Whether this holds only the symbols and DWARF of another file.
bool is_debug_file(const ElfFile& file);

// `path` and `debug_folders` lead to the debug file, if `file` is stripped.
FileUsage measure_linked(const ElfFile& file, const std::string& path, std::uint64_t page_bytes,
                         const std::vector<std::string>& debug_folders);

}  // namespace thimble::elf
