// The FILE arguments of `thimble cow`.
#pragma once

#include <string>
#include <vector>

namespace thimble::cli {

// Replaces "@LIST" by the paths in that file, and "-" by those on standard input: one a line, or separated by zero
// bytes as `find -print0` writes them. Throws if a list cannot be read or is empty.
std::vector<std::string> expand_path_lists(const std::vector<std::string>& arguments);

}  // namespace thimble::cli
