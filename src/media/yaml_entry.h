// One entry at the top level of a YAML file, such as a data set's `names` or `val`.
#pragma once

#include <string>
#include <string_view>

#include "base/function_ref.h"

namespace thimble::media {

enum class YamlKind { absent, scalar, list, map };

// `item_key` is null unless the entry is a map.
using YamlItem = FunctionRef<void(const std::string* item_key, std::string value)>;

// Gives each of the entry's plain values to `take`, and throws if it holds anything deeper. It reads only as far as
// that entry, and the others cost no memory. An entry with no value is absent.
YamlKind read_yaml_entry(std::string_view text, std::string_view key, YamlItem take);

}  // namespace thimble::media
