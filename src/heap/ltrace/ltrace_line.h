// One line of an ltrace log, in any of the forms that ltrace 0.3 to 0.8 and their options give:
//
//   6312 malloc(16) = 0x01979da0
//   [pid 11542] 08:50:16.145918 [0x55d0c0] exe->malloc(1000) = 0x56309a70a110 <0.000349>
//   11552 libfoo.so->malloc(1000 <unfinished ...>
//   11552 <... malloc resumed> ) = 0x3c000b70
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace thimble::heap {

struct LtraceLine {
  enum Kind {
    kNotUnderstood,
    kNoCall,  // Blank, or about a signal, an exit or a backtrace.
    kWhole,
    kUnfinished,
    kResumed,
  };

  Kind kind = kNotUnderstood;
  std::uint64_t thread = 0;
  std::optional<std::uint64_t> time_ns;
  bool time_is_relative = false;  // To the line before.
  std::string_view caller;
  std::string_view function;
  bool at_entry = false;       // Logged where the function starts (-x), so whoever called it.
  std::string_view arguments;  // Those on this line, between the brackets.
  std::string_view result;
};

LtraceLine parse_ltrace_line(std::string_view text);

// Decimal or hexadecimal, negative for a large size, or one of the spellings of a null pointer.
std::optional<std::uint64_t> parse_ltrace_number(std::string_view text);

}  // namespace thimble::heap
