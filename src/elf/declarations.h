// Where variables are declared, from DWARF.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

namespace thimble::elf {

// Where an ELF file with DWARF lies: a whole file, or a member of an archive.
struct DwarfSource {
  std::string path;  // Empty if there is no DWARF.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

struct Declaration {
  std::string file;
  std::uint64_t line = 0;
  bool is_const = false;
};

class Declarations {
 public:
  // DWARF that cannot be read declares nothing.
  explicit Declarations(const DwarfSource& source);

  // In an object `address` is an offset in the section numbered `section`; in a linked file `section` is 0.
  // A common variable has no place yet, and is found by name. Null if the variable is not described.
  const Declaration* find(std::uint32_t section, std::uint64_t address) const;
  const Declaration* find(const std::string& name) const;

 private:
  class Reader;

  std::map<std::pair<std::uint32_t, std::uint64_t>, Declaration> by_place_;
  std::map<std::string, Declaration> by_name_;
};

}  // namespace thimble::elf
