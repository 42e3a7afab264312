#include "elf/symbols.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace thimble::elf {
namespace {

constexpr std::string_view kSymbolTable = "the symbol table";
constexpr std::uint16_t kLargeCommonOnX8664 = 0xff02;  // SHN_X86_64_LCOMMON of the x86-64 ABI.

struct RawSymbol {
  std::uint32_t name_offset = 0;
  std::uint64_t value = 0;
  std::uint64_t size = 0;
  std::uint8_t info = 0;
  std::uint16_t section = 0;
};

std::uint64_t entry_bytes(const ElfFile& file) { return file.is_64_bit() ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym); }

RawSymbol read_entry(const ElfFile& file, ByteReader& table) {
  RawSymbol entry{.name_offset = table.u32()};
  if (!file.is_64_bit()) {
    entry.value = table.u32();
    entry.size = table.u32();
  }
  entry.info = table.u8();
  table.skip(1);  // Visibility.
  entry.section = table.u16();
  if (file.is_64_bit()) {
    entry.value = table.u64();
    entry.size = table.u64();
  }
  return entry;
}

bool is_common(const ElfFile& file, std::uint16_t section) {
  return section == SHN_COMMON || (file.machine() == EM_X86_64 && section == kLargeCommonOnX8664) ||
         (file.machine() == EM_MIPS && section == SHN_MIPS_SCOMMON);
}

}  // namespace

std::vector<Symbol> read_symbols(const ElfFile& file, std::uint32_t table_type) {
  const Section* section = file.find_section(table_type);
  if (section == nullptr) return {};
  ByteReader table = file.content(*section, kSymbolTable);
  const ByteReader names = file.content(file.section(section->link), "the table of symbol names");
  // Section numbers beyond 16 bits are in a table of their own.
  const Section* extension = file.find_section(SHT_SYMTAB_SHNDX);
  ByteReader large_indices = file.content(extension != nullptr ? *extension : Section(), "the section index table");

  std::vector<Symbol> symbols(table.size() / entry_bytes(file));
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    const RawSymbol entry = read_entry(file, table);
    Symbol& symbol = symbols[i];
    symbol.name = string_at(names, entry.name_offset);
    symbol.value = entry.value;
    symbol.size = entry.size;
    symbol.type = ELF64_ST_TYPE(entry.info);
    symbol.binding = ELF64_ST_BIND(entry.info);
    symbol.common = is_common(file, entry.section);
    if (entry.section < SHN_LORESERVE) symbol.section = entry.section;
    if (entry.section == SHN_XINDEX) {
      large_indices.seek(4 * i);
      symbol.section = large_indices.u32();
    }
  }
  return symbols;
}

std::uint64_t loaded_symbol_size(const ElfFile& file, std::uint64_t table_address, std::uint32_t index) {
  ByteReader entry = file.content_at(table_address + index * entry_bytes(file), entry_bytes(file), kSymbolTable);
  return read_entry(file, entry).size;
}

std::string demangle(std::string_view name) {
  // Without this check a variable called "i" would come out as "int".
  if (!name.starts_with("_Z")) return std::string(name);
  // The demangler rejects a version or a compiler's suffix, as in "@GLIBCXX_3.4" and ".llvm.123", on a variable.
  const std::string mangled(name.substr(0, name.find_first_of("@.")));
  const std::unique_ptr<char, void (*)(void*)> plain(abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr),
                                                     std::free);
  return plain ? std::string(plain.get()).append(name.substr(mangled.size())) : std::string(name);
}

}  // namespace thimble::elf
