// Bad input throws thimble::Error; a broken invariant aborts.
#pragma once

#include <string_view>

#include "base/format.h"
#include "thimble/error.h"

namespace thimble {

[[noreturn]] void fail_with_arguments(fmt::string_view pattern, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  fail_with_arguments(pattern, fmt::make_format_args(arguments...));
}

// Throws "cannot <action> <subject>: <the text of errno>".
[[noreturn]] void fail_with_errno(std::string_view action, std::string_view subject);

[[noreturn]] void abort_on_broken_invariant(const char* condition, const char* file, int line) noexcept;

}  // namespace thimble

#define THIMBLE_CHECK(condition)               \
  (__builtin_expect(!!(condition), 1) ? void() \
                                      : ::thimble::abort_on_broken_invariant(#condition, __FILE_NAME__, __LINE__))

#ifndef __FILE_NAME__
#define __FILE_NAME__ __FILE__
#endif
