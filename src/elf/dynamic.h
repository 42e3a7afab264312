// What a linked file tells the dynamic loader. Like the loader, this reads segments and needs no section table.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "elf/elf_file.h"

namespace thimble::elf {

class DynamicTable {
 public:
  // Empty for a static program. `file` must outlive the table.
  explicit DynamicTable(const ElfFile& file);

  bool empty() const { return entries_.empty(); }
  std::optional<std::uint64_t> number(std::uint64_t tag) const;
  // Where that number is loaded.
  std::optional<std::uint64_t> address_of_value(std::uint64_t tag) const;
  // The strings of all entries with `tag`, such as DT_NEEDED.
  std::vector<std::string_view> strings(std::uint64_t tag) const;

 private:
  struct Entry {
    std::uint64_t tag;
    std::uint64_t value;
    std::uint64_t address;
  };

  const ElfFile& file_;
  std::vector<Entry> entries_;
};

// The path of the loader that a program asks for; empty if there is none.
std::string_view interpreter_of(const ElfFile& file);

}  // namespace thimble::elf
