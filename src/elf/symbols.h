// Symbol tables, and the names in them as programmers write them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "elf/elf_file.h"

namespace thimble::elf {

struct Symbol {
  std::string_view name;
  std::uint64_t value = 0;
  std::uint64_t size = 0;
  std::uint32_t section = 0;  // 0 if the symbol is undefined, absolute or common.
  std::uint8_t type = STT_NOTYPE;
  std::uint8_t binding = STB_LOCAL;
  bool common = false;  // A tentative definition, which the linker places in .bss.
};

// Every entry of the table of `table_type`, SHT_SYMTAB or SHT_DYNSYM, in order. None if there is no such table.
std::vector<Symbol> read_symbols(const ElfFile& file, std::uint32_t table_type);

// The size in entry `index` of the symbol table that is loaded at `table_address`.
std::uint64_t loaded_symbol_size(const ElfFile& file, std::uint64_t table_address, std::uint32_t index);

// "_ZN2ns5tableE" gives "ns::table". Any other name is returned as it is.
std::string demangle(std::string_view name);

}  // namespace thimble::elf
