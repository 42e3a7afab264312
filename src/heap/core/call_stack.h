#pragma once

#include <cstddef>
#include <cstdint>

namespace thimble::heap {

// Return addresses, innermost first. The hash is made as they come, while the unwinder waits for memory anyway.
struct CallStack {
  static constexpr std::size_t kDeepest = 128;
  static constexpr std::size_t kMostScriptFrames = 32;
  // With the mark of a mapping.
  static constexpr std::size_t kCapacity = kDeepest + kMostScriptFrames + 1;
  static constexpr std::uint64_t kSeed = 0x9e3779b97f4a7c15;  // No address, which would cancel it.

  std::size_t depth = 0;
  std::uint64_t hash = kSeed;
  std::uintptr_t addresses[kCapacity];

  void clear() {
    depth = 0;
    hash = kSeed;
  }

  void push(std::uintptr_t address) {
    addresses[depth++] = address;
    hash = (hash ^ address) * 0xff51afd7ed558ccd;
    hash ^= hash >> 32;
  }
};

}  // namespace thimble::heap
