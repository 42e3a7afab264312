// The writable data of a relocatable object.
#pragma once

#include "elf/cow/usage.h"
#include "elf/elf_file.h"

namespace thimble::elf {

// Throws for an LTO object, whose data has no layout yet.
FileUsage measure_object(const ElfFile& file, std::uint64_t page_bytes);

}  // namespace thimble::elf
