// The words for a refusal that the budget named at the start could not have spared.
#pragma once

#include <string>
#include <string_view>

#include "base/format.h"

namespace thimble::video {

inline std::string after_change(std::string_view cause) {
  return format("the stream changed later, which its first headers could not tell: {}", cause);
}

}  // namespace thimble::video
