// Both formats name a string by its place in a table, of which the first is the empty one.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "report/text.h"

namespace thimble::heap {

class StringTable {
 public:
  StringTable() { id_of(""); }

  std::uint64_t id_of(const std::string& text) {
    const auto [place, is_new] = ids_.try_emplace(text, strings_.size());
    // Protocol buffers insist on UTF-8.
    if (is_new) strings_.push_back(report::printable(text));
    return place->second;
  }

  const std::vector<std::string>& strings() const { return strings_; }

 private:
  std::unordered_map<std::string, std::uint64_t> ids_;
  std::vector<std::string> strings_;
};

}  // namespace thimble::heap
