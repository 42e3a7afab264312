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

// In a namespace of its own, so that GCC does not take each variable called `format` for its shadow.
inline namespace formatting {

template <class... Args>
std::string format_text(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

struct FormatFunction {
  template <class... Args>
  [[gnu::always_inline]] std::string operator()(fmt::format_string<const Args&...> pattern,
                                                const Args&... arguments) const {
    return format_text<Args...>(pattern, arguments...);
  }
};

// An object, because a call of a function with a std::string would also find std::format, which <chrono> declares from
// GCC 13 on. That call would be ambiguous, or else link a second formatter.
inline constexpr FormatFunction format;

}  // namespace formatting

}  // namespace thimble
