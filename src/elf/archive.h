// Static libraries: the GNU, BSD and thin forms of `ar`. libelf reads only the first.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/function_ref.h"
#include "elf/mapped_file.h"

namespace thimble::elf {

struct ArchiveMember {
  std::string_view name;
  // In a thin archive, `name` is the path of the member from the archive's folder, and there are no bytes.
  bool external = false;
  std::uint64_t offset = 0;
  Bytes bytes;
};

// Visits the members in order, leaving out the symbol index. At damage it throws, having visited those before it.
void for_each_member(Bytes archive, FunctionRef<void(const ArchiveMember&)> visit);

}  // namespace thimble::elf
