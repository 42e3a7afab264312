// Text formatting with fmt's syntax. Only format.cpp compiles fmt itself, so nothing links or loads libfmt.
#pragma once

#if __has_include(<fmt/base.h>)
#include <fmt/base.h>
#else
#include <fmt/core.h>
#endif

#include <string>

namespace thimble {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

template <class... Args>
std::string format(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

}  // namespace thimble
