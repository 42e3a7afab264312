// A file's bytes, mapped: most of a library is code, which the analysis never touches.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/pages.h"

namespace thimble::elf {

using Bytes = std::span<const std::byte>;

// Device and inode: the same for every name of one file.
using FileIdentity = std::pair<std::uint64_t, std::uint64_t>;

class MappedFile {
 public:
  explicit MappedFile(const std::string& path);

  Bytes bytes() const { return {pages_.data(), size_}; }
  FileIdentity identity() const { return identity_; }

 private:
  Pages pages_;
  std::size_t size_ = 0;
  FileIdentity identity_;
};

inline std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

}  // namespace thimble::elf
