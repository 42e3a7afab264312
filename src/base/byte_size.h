// Sizes as people write and read them, in powers of 1024.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace thimble {

inline constexpr std::uint64_t kKiB = 1024;
inline constexpr std::uint64_t kMiB = 1024 * kKiB;
inline constexpr std::uint64_t kGiB = 1024 * kMiB;

// Accepts "4096", "24M", "1.5g", "24 MiB" and "24MB". Throws on anything else.
std::uint64_t parse_byte_size(std::string_view text);

// "512 B", "3.5 KiB", "24.0 MiB".
std::string format_byte_size(std::uint64_t bytes);

}  // namespace thimble
