// The libraries that a program would load, found by the rules of ld.so(8). Unlike ldd, this runs nothing.
#pragma once

#include <string>
#include <vector>

namespace thimble::elf {

struct MissingLibrary {
  std::string name;
  std::string needed_by;
};

struct Dependencies {
  std::vector<std::string> paths;  // In the order of loading, with the loader itself last.
  std::vector<MissingLibrary> missing;
};

// `library_path` is the value of LD_LIBRARY_PATH. Libraries opened with dlopen() cannot be foreseen.
Dependencies find_dependencies(const std::string& path, const std::string& library_path);

}  // namespace thimble::elf
