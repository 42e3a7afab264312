// The index of libraries that glibc's ldconfig writes and its loader consults.
#pragma once

#include <map>
#include <string>

namespace thimble::elf {

// From a library's name to its paths, one for each architecture, in the loader's order. Variants for newer processors
// are left out. Empty if the cache is missing or unreadable, in which case the loader does without it too.
std::multimap<std::string, std::string> read_library_cache(const std::string& path = "/etc/ld.so.cache");

}  // namespace thimble::elf
