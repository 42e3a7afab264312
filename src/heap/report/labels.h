// How a place in the code is written in a report.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "heap/profile/profile.h"

namespace thimble::heap {

// Without return type, template arguments and parameters: "std::vector<>::push_back".
std::string short_function_name(std::string_view name);

// The short name, or else "libz.so.1+0x3a2f".
std::string function_label(const Location& location);
// "decode.cpp:41", or else the module's name.
std::string place_label(const Location& location);
// The two together.
std::string code_label(const std::string& function, const std::string& place);

// A stack without the C library's start-up frames.
std::span<const std::uint32_t> shown_stack(const Profile& profile, const Site& site);

}  // namespace thimble::heap
