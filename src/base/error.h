// Bad input throws thimble::Error; a broken invariant aborts, through the checks of base/check.h.
#pragma once

#include <string_view>

#include "base/check.h"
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

}  // namespace thimble
