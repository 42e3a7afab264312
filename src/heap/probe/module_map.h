// Enters the program's and its libraries' files in the record as stacks come to mention them. A frame names its module,
// so symbols stay right when one library is unloaded and another takes its addresses. All zeroes is an empty map.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "heap/core/record_layout.h"

namespace thimble::heap {

class ModuleMap {
 public:
  // Writes a module's index, or one of the record's three for no file, for each address.
  void look_up(record::Header& header, std::span<const std::uintptr_t> stack, std::uint32_t* modules,
               std::size_t page_bytes);

  struct Loaded;

 private:
  std::uint32_t index_of(record::Header& header, const Loaded& loaded, std::size_t page_bytes);

  std::uint64_t name_hashes_[4096];
};

}  // namespace thimble::heap
