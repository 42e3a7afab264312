#pragma once

#include <cstdint>

namespace thimble::heap {

inline constexpr int kSiteBits = 19;

// What is known of a live block: free() is not told its size, or who asked for it.
struct Block {
  static constexpr std::uint64_t kLargestBytes = ~std::uint64_t{0} >> kSiteBits;

  std::uint64_t bytes : 64 - kSiteBits;
  std::uint64_t site : kSiteBits;
};

enum class Lookup { kAbsent, kPresent, kFailed };

}  // namespace thimble::heap
