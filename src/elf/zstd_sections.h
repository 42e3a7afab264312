// Linkers compress debug sections with zstd, which libdw reads only from version 0.189 on, and then only if built so.
#pragma once

#include <string>

#include "base/file.h"

namespace thimble::elf {

// The ELF file at `path`, or a copy in memory with such sections expanded. Throws if one is damaged.
FileDescriptor open_without_zstd(const std::string& path);

}  // namespace thimble::elf
