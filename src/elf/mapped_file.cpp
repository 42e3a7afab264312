#include "elf/mapped_file.h"

#include <sys/stat.h>

#include <climits>
#include <cstdlib>

#include "base/arithmetic.h"
#include "base/file.h"

namespace thimble::elf {

MappedFile::MappedFile(const std::string& path) {
  const InputFile file(path);
  struct stat status{};
  if (fstat(file.descriptor(), &status) != 0) fail_with_errno("read", path);
  identity_ = {status.st_dev, status.st_ino};
  size_ = checked_cast<std::size_t>(file.size());
  if (size_ > 0) pages_ = Pages(file, 0, size_);
}

std::string real_path(const std::string& path) {
  char resolved[PATH_MAX];
  return realpath(path.c_str(), resolved) != nullptr ? resolved : path;
}

std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string::npos) return ".";
  return path.substr(0, slash == 0 ? 1 : slash);
}

std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace thimble::elf
