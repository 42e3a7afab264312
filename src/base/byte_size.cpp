#include "base/byte_size.h"

#include <cctype>

#include "base/error.h"

namespace thimble {
namespace {

// Returns 0 for an unknown unit.
std::uint64_t unit_bytes(std::string_view text) {
  std::string unit;
  for (const char c : text) {
    if (c != ' ') unit += static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  }
  if (unit.empty() || unit == "B") return 1;
  const std::size_t power = std::string_view("KMGT").find(unit[0]);
  const std::string_view rest = std::string_view(unit).substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "B" || rest == "IB")) return 0;
  return kKiB << (10 * power);
}

}  // namespace

std::uint64_t parse_byte_size(std::string_view text) {
  long double digits = 0;
  long double divisor = 1;
  bool has_digit = false;
  bool has_point = false;
  std::size_t at = 0;
  for (; at < text.size(); ++at) {
    if (text[at] == '.' && !has_point) {
      has_point = true;
    } else if (text[at] >= '0' && text[at] <= '9') {
      has_digit = true;
      digits = digits * 10 + (text[at] - '0');
      if (has_point) divisor *= 10;
    } else {
      break;
    }
  }
  const std::uint64_t unit = unit_bytes(text.substr(at));
  if (!has_digit || unit == 0) fail("\"{}\" is not a size: write a number and K, M or G, such as 24M", text);
  const long double bytes = digits * static_cast<long double>(unit) / divisor;
  if (!(bytes < 0x1p62L)) fail("the size \"{}\" is too large", text);
  return static_cast<std::uint64_t>(bytes);
}

std::string format_byte_size(std::uint64_t bytes) {
  if (bytes < kKiB) return format("{} B", bytes);
  const auto in = [&](std::uint64_t unit) { return static_cast<double>(bytes) / static_cast<double>(unit); };
  if (in(kKiB) < 1023.95) return format("{:.1f} KiB", in(kKiB));
  if (in(kMiB) < 1023.95) return format("{:.1f} MiB", in(kMiB));
  return format("{:.1f} GiB", in(kGiB));
}

}  // namespace thimble
