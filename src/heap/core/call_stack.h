#pragma once

#include <cstddef>
#include <cstdint>

namespace thimble::heap {

// Return addresses, innermost first. Equal hashes mean equal stacks, but one stack may be hashed in more than one
// order.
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

  static std::uint64_t mixed(std::uint64_t hash, std::uintptr_t address) {
    hash = (hash ^ address) * 0xff51afd7ed558ccd;
    return hash ^ hash >> 32;
  }

  void push(std::uintptr_t address) {
    addresses[depth++] = address;
    hash = mixed(hash, address);
  }
};

}  // namespace thimble::heap
