// Tells what a file is from its first bytes, so that one we cannot measure is named and never counted as empty.
#pragma once

#include <string_view>

#include "elf/mapped_file.h"

namespace thimble::elf {

enum class FileKind { kElf, kArchive, kBitcode, kLinkerScript, kMachO, kWindows, kEmpty, kOther };

FileKind identify(Bytes bytes);

// Completes "FILE: ", as in "a linker script, not an ELF file".
std::string_view describe(FileKind kind);

}  // namespace thimble::elf
