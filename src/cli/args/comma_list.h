// Option values such as "0,2" and "person, traffic light".
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace thimble::cli {

// Spaces around an item are dropped.
inline std::vector<std::string_view> split_list(std::string_view text, std::string_view separators = ",") {
  std::vector<std::string_view> items;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    std::string_view item = text.substr(start, end - start);
    item.remove_prefix(std::min(item.find_first_not_of(' '), item.size()));
    items.push_back(item.substr(0, item.find_last_not_of(' ') + 1));
    start = end + 1;
  }
  return items;
}

// For Command::choice().
inline std::vector<std::string> choices_of(std::span<const std::string_view> names) {
  return {names.begin(), names.end()};
}

}  // namespace thimble::cli
