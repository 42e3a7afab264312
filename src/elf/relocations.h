// The places that the linker or the loader will patch.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "elf/elf_file.h"

namespace thimble::elf {

struct Relocation {
  std::uint64_t address = 0;  // In an object, the offset in its section.
  std::uint64_t size = 0;     // Bytes written.
  std::uint32_t type = 0;     // 0 where the format stores none.
  std::uint32_t symbol = 0;   // 0 if the result depends only on where this file is loaded.
  bool copies = false;        // It copies the symbol's contents, not its address.
  // Absent if the addend is stored at `address`.
  std::optional<std::uint64_t> addend;
};

// Whether `section` holds relocations, for the section numbered `section.info`.
bool holds_relocations(const Section& section);

std::vector<Relocation> read_relocations(const ElfFile& file, const Section& section);

// All that is patched when a program or library is loaded, by address: REL, RELA, RELR and Android's packed tables,
// slots for lazy calls, and the GOT that MIPS relocates without a table.
std::vector<Relocation> read_load_relocations(const ElfFile& file);

}  // namespace thimble::elf
