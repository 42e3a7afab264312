// Function names, source lines and inlined calls of one ELF file, from it or from its separate debug file.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "heap/profile/profile.h"

namespace thimble::heap {

class ModuleSymbols {
 public:
  // Names nothing if the file is gone, or is no longer the one with `build_id`.
  ModuleSymbols(const std::string& path, const std::string& build_id);
  ~ModuleSymbols();

  // Why nothing can be named, such as "has changed"; empty if all is well.
  const std::string& problem() const { return problem_; }

  // At least one location, innermost first, with `function`, `file` and `line` as far as they are known.
  std::vector<Location> locate(std::uint64_t address);

 private:
  struct Tables;

  std::unique_ptr<Tables> tables_;
  std::string problem_;
};

}  // namespace thimble::heap
