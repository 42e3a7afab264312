#define FMT_HEADER_ONLY
#define FMT_STATIC_THOUSANDS_SEPARATOR ','  // {:L} groups digits without loading a locale.
#include "base/format.h"

#include <fmt/format.h>

namespace thimble {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace thimble
