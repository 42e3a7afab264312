#include "elf/mapped_file.h"

#include <sys/stat.h>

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

}  // namespace thimble::elf
