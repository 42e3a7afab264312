// The memory of one codec. libjpeg, libpng and zlib allocate from it, so what a picture is said to cost is a limit
// rather than an estimate, and all of it goes back to the kernel with the picture.
#pragma once

#include <cstddef>

#include "base/arithmetic.h"
#include "base/pages.h"

namespace thimble::media {

class Workspace {
 public:
  // libjpeg's SIMD code needs 32.
  static constexpr std::size_t kAlignment = 64;

  Workspace() = default;
  explicit Workspace(std::size_t bytes) : pages_(bytes) {}

  // Zeroed memory, or null if there is no room. Nothing is freed before the whole.
  void* allocate(std::size_t bytes) noexcept {
    const std::size_t start = round_up(used_, kAlignment);
    if (start > pages_.size() || bytes > pages_.size() - start) return nullptr;
    used_ = start + bytes;
    return pages_.data() + start;
  }

 private:
  Pages pages_;
  std::size_t used_ = 0;
};

}  // namespace thimble::media
