// A file without a name, for data too large for the budget. It vanishes when closed, even if the process is killed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/file.h"

namespace thimble::media {

// $TMPDIR, or /tmp.
const char* scratch_folder();

class ScratchFile {
 public:
  explicit ScratchFile(std::string folder);

  void append(std::span<const std::byte> bytes);
  void read(std::uint64_t offset, std::span<std::byte> out) const;

  // Opens the file again, for as long as this object lives.
  std::string path() const;

 private:
  std::string folder_;
  FileDescriptor descriptor_;
};

}  // namespace thimble::media
