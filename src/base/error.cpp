#include "base/error.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace thimble {

void fail_with_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  throw Error(format_arguments(pattern, arguments));
}

void fail_with_errno(std::string_view action, std::string_view subject) {
  const int cause = errno;
  fail("cannot {} {}: {}", action, subject, std::generic_category().message(cause));
}

void abort_on_broken_invariant(const char* condition, const char* file, int line) noexcept {
  std::fprintf(stderr, "thimble: internal error at %s:%d: %s does not hold\n", file, line, condition);
  std::abort();
}

}  // namespace thimble
