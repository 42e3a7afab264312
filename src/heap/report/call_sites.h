// A record has a row for each whole stack. People think in call sites: the innermost line that is not plumbing.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "heap/profile/profile.h"

namespace thimble::heap {

using Measure = std::uint64_t Usage::*;

// Without return type, template arguments and parameters: "std::vector<>::push_back".
std::string short_function_name(std::string_view name);

// The short name, or else "libz.so.1+0x3a2f".
std::string function_label(const Location& location);
// "decode.cpp:41", or else the module's name.
std::string place_label(const Location& location);

// A stack without the C library's start-up frames.
std::span<const std::uint32_t> shown_stack(const Profile& profile, const Site& site);

struct CallSite {
  std::string function;
  std::string place;
  Usage usage;
  std::size_t stack_count = 0;
  std::span<const std::uint32_t> callers;  // In its largest stack, innermost first.
};

enum class Grouping { kByLine, kByFunction };

// Those with some of `measure`, largest first. Peak figures are of the largest process, and others of all processes.
std::vector<CallSite> call_sites(const Profile& profile, Measure measure, Grouping grouping = Grouping::kByLine);

}  // namespace thimble::heap
