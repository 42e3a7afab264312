// Function names, source lines and inlined calls of one ELF file, from it or from its separate debug file.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "heap/profile/profile.h"

namespace thimble::heap {

// Where to look for a module and its debug information, besides where it was loaded from.
struct SymbolSearch {
  std::string sysroot;  // Goes before the module's path.
  std::vector<std::string> debug_folders;
};

class ModuleSymbols {
 public:
  // Names nothing if the file is gone, or is no longer the one with `build_id`.
  ModuleSymbols(const std::string& path, const std::string& build_id, const SymbolSearch& search);
  ~ModuleSymbols();

  // Why nothing can be named, such as "has changed"; empty if all is well.
  const std::string& problem() const { return problem_; }

  // Whether a place was asked for whose split DWARF (.dwo) could not be found.
  bool lacks_split_unit() const;

  // At least one location, innermost first, with `function`, `file` and `line` as far as they are known.
  std::vector<Location> locate(std::uint64_t address);

 private:
  struct Tables;

  std::unique_ptr<Tables> tables_;
  std::string problem_;
};

}  // namespace thimble::heap
