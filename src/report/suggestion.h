#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace thimble::report {

// "; did you mean NAME?" for the nearest of `known`, or nothing if none is near.
std::string suggestion(std::string_view typed, const std::vector<std::string>& known);

}  // namespace thimble::report
