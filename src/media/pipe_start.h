// Opens a pipe, and looks at its first bytes without taking them. What it holds decides which program must read it, and
// a restart as another program keeps nothing but descriptors.
#pragma once

#include <string>

#include "base/file.h"

namespace thimble::media {

// `source` is "-" for standard input, or a path, which is opened with `flags` too. Negative, with errno, if that fails.
FileDescriptor open_pipe(const std::string& source, int flags = 0);

// Waits for a few dozen bytes, or the end. Empty for a terminal, or what cannot be opened.
// A named pipe stays open for as long as the process lives, since it would lose its bytes and its writer otherwise.
std::string peek_at_pipe(const std::string& source);

}  // namespace thimble::media
