#include "video/device_request.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "media/source_kind.h"

namespace thimble::video {
namespace {

constexpr int kMostSide = 16384;
constexpr double kLeastRate = 0.1;
constexpr double kMostRate = 1000;

// Removes it from `text`, with the separator.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

// 0 for anything else.
int whole_number(std::string_view text) {
  int number = 0;
  const char* const end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  return end == text.data() + text.size() && number >= 0 ? number : 0;
}

// Without from_chars() for doubles, whose tables would count towards every budget.
double decimal_number(std::string_view text) {
  if (text.find_first_not_of("0123456789.") != std::string_view::npos || std::ranges::count(text, '.') > 1) return 0;
  double number = whole_number(take_until(text, '.'));
  double place = 1;
  for (const char digit : text) number += (digit - '0') * (place /= 10);
  return number;
}

void set(DeviceRequest& request, std::string_view key, std::string_view value) {
  if (key == "size") {
    std::string_view rest = value;
    request.size = {whole_number(take_until(rest, 'x')), whole_number(rest)};
    const auto [least, most] = std::minmax(request.size.width, request.size.height);
    if (least < 1 || most > kMostSide) fail("a device's size is written as 1280x720, not \"{}\"", value);
  } else if (key == "rate") {
    request.rate = decimal_number(value);
    if (request.rate < kLeastRate || request.rate > kMostRate)
      fail("a device's rate must be from {} to {} frames a second, not \"{}\"", kLeastRate, kMostRate, value);
  } else if (key == "format") {
    request.format = value;
    if (std::ranges::count(kDeviceFormats, value) > 0) return;
    std::string names;
    for (const std::string_view name : kDeviceFormats) names += format("{}{}", names.empty() ? "" : ", ", name);
    fail("a device's format must be one of {}, not \"{}\"", names, value);
  } else {
    fail("a device takes size, rate and format, not \"{}\"", key);
  }
}

}  // namespace

DeviceRequest parse_device_address(std::string_view address) {
  address = media::without_scheme(address);
  DeviceRequest request{.path = std::string(take_until(address, '?'))};
  while (!address.empty()) {
    std::string_view value = take_until(address, '&');
    const std::string_view key = take_until(value, '=');
    set(request, key, value);
  }
  return request;
}

}  // namespace thimble::video
