// Finds the symbols and DWARF that were split off a stripped file, in the places where GDB looks. It uses no network.
#pragma once

#include <string>
#include <vector>

#include "elf/elf_file.h"

namespace thimble::elf {

inline constexpr char kSystemDebugFolder[] = "/usr/lib/debug";

// Where `folder` would keep the debug file with this build ID, which is raw bytes and not empty.
std::string build_id_path(const std::string& folder, std::string_view id);

bool has_dwarf(const ElfFile& file);

// The path of the debug file of `file`, which is at `path`; empty if there is none. One from another build, as its
// build ID or checksum shows, is passed over.
std::string find_debug_file(const ElfFile& file, const std::string& path,
                            const std::vector<std::string>& debug_folders);

}  // namespace thimble::elf
