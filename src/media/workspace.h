// The memory of one codec. libjpeg, libpng and zlib take from it all that grows with the picture, so what a picture is
// said to cost is a limit rather than an estimate, and it goes back to the kernel afterwards.
#pragma once

#include <cstddef>
#include <cstdint>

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

  bool holds(const void* memory) const noexcept {
    return reinterpret_cast<std::uintptr_t>(memory) - reinterpret_cast<std::uintptr_t>(pages_.data()) < pages_.size();
  }

 private:
  Pages pages_;
  std::size_t used_ = 0;
};

}  // namespace thimble::media
