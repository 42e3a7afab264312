// Finds thimble's other files from where the running code lies, be that a program, the library or the Python module.
// No path is compiled in, so a build folder and an installed prefix both work wherever they are moved.
#pragma once

#include <string>
#include <string_view>

namespace thimble {

// Helper programs, plug-ins and the heap probe.
inline constexpr std::string_view kHelperFolder = "libexec/thimble";
inline constexpr std::string_view kModelFolder = "share/thimble/models";

// The path of `name` in one of the folders above. If it is missing, the error says where it belongs and then `advice`.
std::string installed_file(std::string_view folder, std::string_view name, std::string_view advice = {});

}  // namespace thimble
