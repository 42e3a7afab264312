// A small YAML file of settings that a person writes, read so that every mistake names its line.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "media/yaml_entry.h"

namespace thimble::media {

struct Setting {
  YamlKind kind = YamlKind::absent;
  std::size_t line = 0;
  std::string key;  // An item of a list has its list's.
  std::string scalar;
  std::vector<Setting> items;  // Of a list or a map.

  // Each of these throws "line 3: `key` ..." if the value is of another kind or outside its range.
  [[noreturn]] void refuse(std::string_view problem) const;

  // A map, or nothing, whose keys are among `known`, which are separated by spaces. The error suggests the nearest.
  void require_keys(std::string_view known) const;
  // Null if a map has no such key. A key with no value is there.
  const Setting* find(std::string_view wanted) const;

  const std::string& text() const;
  double number(double least, double most) const;
  int whole_number(int least, int most) const;
  bool flag() const;
  // Its place among `names`.
  std::size_t choice(std::span<const std::string_view> names) const;
  // A list's items. A single value is a list of one.
  std::span<const Setting> list() const;
  // The numbers of a list, through any lists within it.
  std::vector<double> numbers(double least, double most) const;
};

// Throws for an alias, and for a key that comes twice.
Setting parse_settings(std::string_view text);

}  // namespace thimble::media
