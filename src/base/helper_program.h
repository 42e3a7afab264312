// Like git, thimble hands some commands to programs of their own, so that `detect` loads none of their libraries.
// They lie in libexec/thimble, beside the program in a build folder and beside its folder once installed.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace thimble {

// Replaces this process with thimble-<name>.
[[noreturn]] void become_helper(std::string_view name, std::span<const std::string> arguments);

// Runs thimble-<name> and waits. Returns what it said went wrong, or nothing if it succeeded.
std::optional<std::string> run_helper(std::string_view name, std::span<const std::string> arguments);

}  // namespace thimble
